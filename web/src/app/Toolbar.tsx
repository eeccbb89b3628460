import { Button } from "../ui/Button.tsx";
import { Icon } from "../ui/Icon.tsx";
import { IconButton } from "../ui/IconButton.tsx";
import { MODIFIER } from "../ui/keys.ts";
import logo from "../ui/logo.svg";
import { switchTheme, theme } from "../ui/theme.ts";
import { Gallery } from "./Gallery.tsx";
import { Help } from "./Help.tsx";
import { ProjectMenu } from "./ProjectMenu.tsx";
import type { ShellProps } from "./playground.ts";

export function Toolbar({ playground }: ShellProps) {
  const { dialogs, features, view } = playground;

  function openChosen(input: HTMLInputElement): void {
    const files = Array.from(input.files ?? []);
    if (files.length > 0) playground.openFiles(files);
    input.value = ""; // so that the same files can be chosen again
  }

  return (
    <header class="toolbar">
      <h1 class="brand">
        <img src={logo} alt="" width="26" height="26" />
        <span class="roomy-only">Torchyard</span>
      </h1>
      <Button
        class="quiet"
        icon="grid"
        title="Examples and your projects"
        onClick={() => dialogs.show(<Gallery playground={playground} />)}
      >
        <span class="wide-only">Gallery</span>
      </Button>
      <ProjectMenu playground={playground} />
      <span class="spacer" />
      <label class="button quiet desktop-only" title="Open files or a zip as a new project">
        <Icon name="folder" />
        <span class="roomy-only">Open files</span>
        <input
          class="unseen"
          type="file"
          multiple
          data-testid="open-files"
          onChange={(event) => openChosen(event.currentTarget)}
        />
      </label>
      {features.map(({ button }) => button)}
      <div class="page-buttons desktop-only">
        <IconButton
          icon="expand"
          label="Give the output the whole window"
          aria-pressed={view.value === "output"}
          onClick={() => (view.value = view.value === "output" ? "all" : "output")}
        />
        <ThemeButton />
        <IconButton
          icon="help"
          label="Help and shortcuts"
          onClick={() => dialogs.show(<Help onClose={dialogs.close} />)}
        />
      </div>
      {features.map(({ badge }) => badge)}
      <RunButtons playground={playground} />
    </header>
  );
}

function ThemeButton() {
  const isDark = theme.value === "dark";
  return (
    <IconButton
      icon={isDark ? "sun" : "moon"}
      label={`Switch to ${isDark ? "light" : "dark"}`}
      onClick={switchTheme}
    />
  );
}

function RunButtons({ playground }: ShellProps) {
  const { runs } = playground;
  const { state } = runs;
  const [paused, stopping] = [state.paused.value, state.stopping.value];
  const isForce = state.slowToStop.value;
  return (
    <>
      <div class="button-group">
        <Button
          icon={paused ? "play" : "pause"}
          data-testid="pause"
          aria-label={paused ? "Resume" : "Pause"}
          title={`${paused ? "Resume" : "Pause"} (F8)`}
          data-paused={paused}
          disabled={!paused && !state.canPause}
          onClick={() => (paused ? runs.resume() : runs.pause())}
        />
        <Button
          class={paused ? "" : "desktop-only"}
          icon="step"
          data-testid="step"
          aria-label="Single frame"
          title="Single frame (Shift+F8)"
          disabled={!state.canStep}
          onClick={() => runs.stepFrame()}
        />
        <Button
          icon={isForce ? "close" : "stop"}
          data-testid="stop"
          data-stopping={stopping}
          title={`${isForce ? "Force stop, and lose the variables" : "Stop"} (${MODIFIER}+Shift+Enter)`}
          disabled={!state.isActive}
          onClick={() => playground.stop()}
        >
          <span class="wide-only">{isForce ? "Force stop" : "Stop"}</span>
        </Button>
      </div>
      <Button class="primary" icon="play" data-testid="run" onClick={() => playground.run()}>
        Run
        {!playground.showsDocument && <kbd class="spacious-only">{MODIFIER}+Enter</kbd>}
      </Button>
    </>
  );
}

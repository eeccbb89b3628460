import { ClassButton } from "../features/classroom/ClassroomViews.tsx";
import { ShareButtons } from "../features/share/ShareButtons.tsx";
import { canPause, canStep, isActive } from "../run/state.ts";
import { Icon } from "../ui/Icon.tsx";
import { IconButton } from "../ui/IconButton.tsx";
import logo from "../ui/logo.svg";
import { switchTheme, theme } from "../ui/theme.ts";
import type { ViewChoice } from "./Panes.tsx";
import { ProjectMenu } from "./ProjectMenu.tsx";
import { MODIFIER } from "./shortcuts.ts";
import type { ViewProps } from "./view.ts";

export function Toolbar({ state, playground, view, setView }: ViewProps & ViewChoice) {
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
      <button
        type="button"
        class="button quiet"
        title="Examples and your projects"
        onClick={() => playground.showDialog({ name: "gallery" })}
      >
        <Icon name="grid" />
        <span class="wide-only">Gallery</span>
      </button>
      <ProjectMenu state={state} playground={playground} />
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
      <button
        type="button"
        class="button quiet desktop-only"
        title="Train on a CSV or TSV file"
        onClick={() => playground.showDialog({ name: "table" })}
      >
        <Icon name="table" />
        <span class="roomy-only">Your data</span>
      </button>
      <ClassButton playground={playground} />
      <ShareButtons state={state} playground={playground} />
      <div class="page-buttons desktop-only">
        <IconButton
          icon="expand"
          label="Give the output the whole window"
          pressed={view === "output"}
          onClick={() => setView(view === "output" ? "all" : "output")}
        />
        <ThemeButton />
        <IconButton
          icon="help"
          label="Help and shortcuts"
          onClick={() => playground.showDialog({ name: "help" })}
        />
      </div>
      <RunButtons state={state} playground={playground} />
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

function RunButtons({ state, playground }: ViewProps) {
  const { runs } = playground;
  const { paused, stopping } = state;
  return (
    <>
      <div class="button-group">
        <button
          type="button"
          class="button"
          data-testid="pause"
          aria-label={paused ? "Resume" : "Pause"}
          title={`${paused ? "Resume" : "Pause"} (F8)`}
          data-paused={paused}
          disabled={!paused && !canPause(state)}
          onClick={() => (paused ? runs.resume() : runs.pause())}
        >
          <Icon name={paused ? "play" : "pause"} />
        </button>
        <button
          type="button"
          class={paused ? "button" : "button desktop-only"}
          data-testid="step"
          aria-label="Single frame"
          title="Single frame (Shift+F8)"
          disabled={!canStep(state)}
          onClick={() => runs.stepFrame()}
        >
          <Icon name="step" />
        </button>
        <button
          type="button"
          class="button"
          data-testid="stop"
          data-stopping={stopping}
          title={`Stop (${MODIFIER}+Shift+Enter)`}
          disabled={!isActive(state)}
          onClick={() => playground.stop()}
        >
          <Icon name="stop" />
          <span class="wide-only">{stopping ? "Force stop" : "Stop"}</span>
        </button>
      </div>
      <button type="button" class="button primary" data-testid="run" onClick={() => playground.run()}>
        <Icon name="play" />
        Run
        <kbd class="spacious-only">{MODIFIER}+Enter</kbd>
      </button>
    </>
  );
}

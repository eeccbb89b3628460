import { isActive } from "../run/state.ts";
import { Icon } from "./Icon.tsx";
import logo from "./logo.svg";
import { Picker } from "./Picker.tsx";
import type { ViewProps } from "./view.ts";

const MODIFIER = /Mac|iPhone|iPad/.test(navigator.userAgent) ? "⌘" : "Ctrl";

export function Toolbar({ state, playground }: ViewProps) {
  function openChosen(input: HTMLInputElement): void {
    const files = Array.from(input.files ?? []);
    if (files.length > 0) playground.openFiles(files);
    input.value = ""; // so that the same files can be chosen again
  }

  return (
    <header class="toolbar">
      <h1 class="brand">
        <img src={logo} alt="" width="24" height="24" />
        <span class="wide-only">Torchyard</span>
      </h1>
      <Picker state={state} playground={playground} />
      <label class="button quiet" title="Open files from this computer as a new project">
        <Icon name="folder" />
        <span class="wide-only">Open files</span>
        <input
          class="unseen"
          type="file"
          multiple
          data-testid="open-files"
          onChange={(event) => openChosen(event.currentTarget)}
        />
      </label>
      <span class="spacer" />
      <button
        type="button"
        class="button"
        data-testid="stop"
        title={`Stop (${MODIFIER}+Shift+Enter)`}
        disabled={!isActive(state)}
        onClick={() => playground.stop()}
      >
        <Icon name="stop" />
        <span class="wide-only">Stop</span>
      </button>
      <button type="button" class="button primary" data-testid="run" onClick={() => playground.run()}>
        <Icon name="play" />
        Run
        <kbd class="wide-only">{MODIFIER}+Enter</kbd>
      </button>
    </header>
  );
}

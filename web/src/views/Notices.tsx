import type { Notice } from "../state/state.ts";
import { Icon } from "./Icon.tsx";
import type { ViewProps } from "./view.ts";

export function Notices({ state, playground }: ViewProps) {
  return (
    <div class="notices">
      {state.notices.map(({ subject, text }) => (
        <div key={subject} class={`notice notice-${subject}`} role="alert">
          <p>{text}</p>
          <Remedy subject={subject} state={state} playground={playground} />
          <button
            type="button"
            class="icon-button"
            aria-label="Dismiss"
            onClick={() => playground.store.dispatch({ type: "noticeDismissed", subject })}
          >
            <Icon name="close" />
          </button>
        </div>
      ))}
    </div>
  );
}

function Remedy({ subject, playground }: ViewProps & Pick<Notice, "subject">) {
  function submitToken(event: SubmitEvent): void {
    event.preventDefault();
    playground.useToken(String(new FormData(event.target as HTMLFormElement).get("link")));
  }

  switch (subject) {
    case "token":
      return (
        <form onSubmit={submitToken}>
          <input
            name="link"
            aria-label="Link or token"
            placeholder="Link or token"
            autocomplete="off"
            required
          />
          <button type="submit" class="button">
            Connect
          </button>
        </form>
      );
    case "stale":
      return (
        <button type="button" class="button" onClick={() => location.reload()}>
          Reload
        </button>
      );
    case "storage":
      return (
        <button
          type="button"
          class="button"
          onClick={() => playground.perform(() => playground.transfers.exportZip())}
        >
          Download files
        </button>
      );
    default:
      return null;
  }
}

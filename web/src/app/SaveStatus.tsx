// Whether all is saved, and where.

import type { Workspace } from "../projects/workspace.ts";
import { Icon } from "../ui/Icon.tsx";

/** A narrow window shows only the first part of a label. */
const LOOKS = {
  saving: { icon: "clock", label: ["Saving…", ""] },
  server: { icon: "check", label: ["Saved", " on the server"] },
  browser: { icon: "check", label: ["Saved", " in this browser"] },
  offline: { icon: "clock", label: ["Offline", ": changes are only in this browser"] },
  failed: { icon: "close", label: ["Not saved", ""] },
} as const;

function phaseOf({ state, library, drafts, isOnServer }: Workspace): keyof typeof LOOKS | undefined {
  const [save, trouble] = [state.save.value, library.trouble.value];
  const unsaved = library.synced.value?.unsaved.value ?? [];
  if (save === "failed" || trouble?.kind === "refused") return "failed";
  if (trouble) return "offline";
  if (save === "saving" || drafts.areAny.value || unsaved.length > 0) return "saving";
  if (save === "saved") return isOnServer ? "server" : "browser";
}

export function SaveStatus({ workspace }: { workspace: Workspace }) {
  const phase = phaseOf(workspace);
  const look = phase && LOOKS[phase];
  const trouble = workspace.library.trouble.value?.text;
  return (
    <>
      {look && (
        <span class="save" data-testid="save" data-save={phase} title={trouble ?? look.label.join("")}>
          <Icon name={look.icon} />
          <span>
            {look.label[0]}
            <span class="wide-only">{look.label[1]}</span>
          </span>
        </span>
      )}
      {/* Each save is not read aloud, and a refusal has its own alert. */}
      <span class="unseen" aria-live="polite">
        {phase === "offline" && trouble}
      </span>
    </>
  );
}

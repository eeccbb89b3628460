import { useMemo } from "preact/hooks";
import type { Dialogs } from "../../ui/dialogs.tsx";
import { ToolbarButton } from "../../ui/ToolbarButton.tsx";
import type { Feature } from "../feature.ts";
import type { JobsNeeds } from "./JobsDialog.tsx";
import { pendingJobs } from "./pending.ts";
import "./button.css";

export function jobs({ dialogs, ...needs }: JobsNeeds & { dialogs: Dialogs }): Feature {
  const JobsDialog = dialogs.lazy(async () => (await import("./JobsDialog.tsx")).JobsDialog);
  const show = () => dialogs.show(<JobsDialog {...needs} close={dialogs.close} />);

  function JobsButton() {
    const pending = useMemo(() => pendingJobs().length, [dialogs.shown.value]);
    return (
      <ToolbarButton
        icon="clock"
        label="Jobs"
        title="Training that goes on after this tab closes"
        testId="jobs"
        onClick={show}
      >
        {pending > 0 && <span class="job-count">{pending}</span>}
      </ToolbarButton>
    );
  }

  return { button: <JobsButton />, phoneItem: () => ({ label: "Jobs", icon: "clock", act: show }) };
}

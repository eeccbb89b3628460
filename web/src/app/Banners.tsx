import { fromFile } from "../projects/incoming.ts";
import { Button } from "../ui/Button.tsx";
import { useSettled } from "../ui/Consent.tsx";
import { chooseFiles } from "../ui/chooseFiles.ts";
import { withFields } from "../ui/forms.ts";
import { IconButton } from "../ui/IconButton.tsx";
import type { Notice } from "../ui/notices.ts";
import { MoveDialog } from "./MoveDialog.tsx";
import type { BlockedDownload, ShellProps } from "./playground.ts";
import { RunBanner } from "./RunBanner.tsx";

export function Banners({ playground }: ShellProps) {
  const { notices, blocked } = playground;
  return (
    <div class="notices">
      {notices.all.value.map(({ subject, text }) => (
        <div key={subject} class={`strip notice notice-${subject}`} role="alert">
          <p>{text}</p>
          <Remedy subject={subject} playground={playground} />
          <IconButton icon="close" label="Dismiss" onClick={() => notices.dismiss(subject)} />
        </div>
      ))}
      <RunBanner runs={playground.runs} />
      {blocked.value && <BlockedBanner download={blocked.value} playground={playground} />}
    </div>
  );
}

function BlockedBanner({ download: { url, path }, playground }: ShellProps & { download: BlockedDownload }) {
  const { workspace, transfers, notices, blocked } = playground;
  const hasSettled = useSettled(url);
  const dismiss = () => (blocked.value = null);
  const answer = (bring: () => Promise<void>) =>
    workspace.tasks.perform(async () => {
      await bring();
      dismiss();
      notices.show("fetched", `The file is in the project, as ${path}. The script will find it there.`);
    });
  const useFile = ([file]: File[]) => file && answer(() => transfers.place(fromFile(file, path)));

  return (
    <div class="strip notice" role="alert">
      <p>
        The server did not download <code>{url}</code> for the script. Your browser can try to fetch that into
        the project.
      </p>
      <Button icon="download" disabled={!hasSettled} onClick={() => answer(() => transfers.fetch(url, path))}>
        Fetch it
      </Button>
      <Button class="quiet" onClick={() => chooseFiles(useFile, { multiple: false })}>
        I have the file
      </Button>
      <IconButton icon="close" label="Dismiss" onClick={dismiss} />
    </div>
  );
}

function Remedy({ subject, playground }: ShellProps & Pick<Notice, "subject">) {
  switch (subject) {
    case "token":
      return (
        <form onSubmit={withFields((field) => playground.useToken(field("link")))}>
          <input
            name="link"
            aria-label="Link or token"
            placeholder="Link or token"
            autocomplete="off"
            required
          />
          <Button type="submit">Connect</Button>
        </form>
      );
    case "stale":
      return <Button onClick={() => location.reload()}>Reload</Button>;
    case "move":
      return (
        <>
          <Button onClick={() => playground.dialogs.show(<MoveDialog playground={playground} />)}>
            Choose
          </Button>
          <Button class="quiet" onClick={() => playground.workspace.library.declineMoving()}>
            Not now
          </Button>
        </>
      );
    case "storage":
      return <Button onClick={() => playground.exportZip()}>Download files</Button>;
    case "refused": {
      const { trouble } = playground.workspace.library;
      return <Button onClick={() => playground.exportZip(trouble.value?.project)}>Download files</Button>;
    }
    case "fetched":
    case "restored":
      return <Button onClick={() => playground.run()}>Run again</Button>;
    default:
      return null;
  }
}

// Opens a notebook from its address on GitHub or Colab. The code that fetches one is loaded only for that.

import { signal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { pagePath, serverUrl } from "../../api/urls.ts";
import { FetchDialog } from "../../projects/files/FetchDialog.tsx";
import type { Dialogs } from "../../ui/dialogs.tsx";
import type { Feature } from "../feature.ts";
import { addressInPage, escaped, isNotebookAddress, parseAddress } from "./address.ts";
import type { OpeningNeeds } from "./opening.tsx";

const WORDING = {
  title: "Open from GitHub or Colab",
  label: "Address of a public notebook",
  placeholder: "https://github.com/OWNER/REPO/blob/main/lesson.ipynb",
  hint: "It opens with the files beside it. Nothing runs until you say so.",
  verb: "Open",
};

export function github({ dialogs, ...needs }: OpeningNeeds & { dialogs: Dialogs }): Feature {
  const { workspace, transfers } = needs;
  const bar = signal<ComponentChildren>();
  const Bar = () => <>{bar.value}</>;
  const arrival = addressInPage(pagePath(), location.search);
  workspace.state.opened.subscribe(() => (bar.value = undefined));

  async function open(text: string): Promise<void> {
    const address = parseAddress(text);
    const { repository, parts, isGist } = address;
    const link = serverUrl(
      `${isGist ? `gist/${repository}` : `github/${repository}/blob`}/${escaped(parts)}`,
    );
    await (await import("./opening.tsx")).openNotebook(needs, address, link, bar);
  }

  return {
    bar: <Bar />,
    starter: {
      label: WORDING.title,
      icon: "code",
      act: () => dialogs.show(<FetchDialog {...{ transfers, dialogs }} wording={WORDING} open={open} />),
    },
    openerOf: (text) => (isNotebookAddress(text) ? () => open(text) : undefined),
    async openAddress() {
      if (arrival) await open(arrival);
      return Boolean(arrival);
    },
  };
}

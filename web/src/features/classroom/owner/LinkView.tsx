// One join link or lesson: its address, what can be done with it, and its members.

import { useState } from "preact/hooks";
import { ask, request } from "../../../api/client.ts";
import { usePolled } from "../../../api/polling.ts";
import { saveFile } from "../../../lib/download.ts";
import { counted } from "../../../lib/format.ts";
import { Button } from "../../../ui/Button.tsx";
import { Fault } from "../../../ui/Fault.tsx";
import { Icon } from "../../../ui/Icon.tsx";
import { Menu, type MenuItem } from "../../../ui/Menu.tsx";
import type { WholeLink } from "../api.ts";
import type { Classroom } from "../classroom.ts";
import { openExercise } from "../copies.ts";
import { Address } from "./Address.tsx";
import { CopyView } from "./CopyView.tsx";
import { HandInView } from "./HandInView.tsx";
import { LinkState } from "./LinkList.tsx";
import { Members } from "./Members.tsx";
import { LinkForm } from "./NewLink.tsx";

export function LinkView({ id, classroom }: { id: string; classroom: Classroom }) {
  const path = `links/${id}`;
  const { answer: link, fault, act } = usePolled<WholeLink>(path);
  const [isEditing, setEditing] = useState(false);
  const [reading, setReading] = useState<string>();
  const [copyOf, setCopyOf] = useState<string>();
  if (!link) return <Fault text={fault} />;

  const isLesson = link.instructions !== null;
  const members = link.members.toSorted((a, b) => a.name.localeCompare(b.name, undefined, { numeric: true }));
  if (copyOf) {
    return (
      <CopyView key={copyOf} lesson={link} person={copyOf} read={setCopyOf} {...{ members, classroom }} />
    );
  }
  if (reading) {
    const authors = members.filter(({ hand_ins }) => hand_ins.length > 0);
    return (
      <HandInView
        key={reading}
        lesson={link}
        authors={authors}
        person={reading}
        read={setReading}
        classroom={classroom}
      />
    );
  }
  if (isEditing) {
    const take = (terms: object) => ask("PATCH", path, terms).then(() => act(async () => setEditing(false)));
    return <LinkForm id={id} start={link} verb="Save" take={take} cancel={() => setEditing(false)} />;
  }

  const change = (fields: object) => act(() => ask("PATCH", path, fields));
  const download = (file: string, ending: string, query = "") =>
    act(async () =>
      saveFile(
        `${link.title}.${ending}`,
        await (await request(`lessons/${id}/${file}.${ending}${query}`, { signal: null })).blob(),
      ),
    );
  const revoke = () =>
    confirm(
      `Revoke “${link.title}”? ${isLesson ? "Runs of its exercise end, and nobody can hand in to it. " : ""}Its members can no longer run, unless another lesson or link admits them. You can restore it.`,
    ) && change({ revoked: true });
  const renew = () =>
    confirm("The present address will stop working. Those who have joined stay.") &&
    act(() => ask("POST", `${path}/secret`));
  const forget = () =>
    confirm(
      `Delete “${link.title}” for good${isLesson ? `, with the hand-ins of ${counted(link.handed_in, "student")}` : ""}? Its members keep their accounts and projects.`,
    ) &&
    act(() =>
      ask("DELETE", `${path}?forget=true`).then(() => classroom.showOwner(isLesson ? "lessons" : "links")),
    );
  const openOriginal = () => classroom.leaveFor((workspace) => openExercise(workspace, link));
  const items = (): (MenuItem | false)[] => [
    { label: "Edit", icon: "pencil", act: () => setEditing(true) },
    isLesson && { label: "Open the exercise", icon: "code", act: openOriginal },
    isLesson && {
      label: link.closed ? "Take hand-ins again" : "Close to hand-ins",
      icon: link.closed ? "upload" : "check",
      act: () => change({ closed: !link.closed }),
    },
    isLesson && {
      label: "Export every hand-in",
      icon: "download",
      act: () => download("work", "zip", "?all=true"),
    },
    { label: "Change the address", icon: "link", act: renew },
    { label: "Delete", icon: "trash", class: "danger", act: forget },
  ];

  return (
    <>
      <div class="class-row">
        <h3 class="class-title">{link.title}</h3>
        <LinkState link={link} />
        <span class="spacer" />
        <Button onClick={link.revoked ? () => change({ revoked: false }) : revoke}>
          {link.revoked ? "Restore" : "Revoke"}
        </Button>
        <Menu label="More for this link" class="button" items={items}>
          <Icon name="more" />
        </Menu>
      </div>
      <Fault text={fault} />
      {!link.revoked && <Reach link={link} />}
      <div class="class-row">
        <p class="spacer" role="status">
          {link.joined} joined, of up to {link.capacity}.{isLesson && ` ${link.handed_in} handed in.`}
        </p>
        {isLesson && (
          <>
            <Button icon="table" onClick={() => download("table", "csv")}>
              Export CSV
            </Button>
            <Button icon="download" onClick={() => download("work", "zip")}>
              Export zip
            </Button>
          </>
        )}
      </div>
      {members.length > 0 && (
        <Members link={link} members={members} read={setReading} readCopy={setCopyOf} act={act} />
      )}
    </>
  );
}

function Reach({ link: { urls, local_only } }: { link: WholeLink }) {
  if (urls.length === 0) {
    return (
      <p class="callout">
        This link works, but cannot be shown, since the server's token has changed. Change its address to get
        a new one.
      </p>
    );
  }
  return (
    <>
      <Address label="The link to hand out" urls={urls} />
      {local_only && (
        <p class="callout">
          Only this machine can open it. For a class, start the server again with <code>--host 0.0.0.0</code>,
          or behind a proxy with <code>--url</code>. The link is kept.
        </p>
      )}
    </>
  );
}

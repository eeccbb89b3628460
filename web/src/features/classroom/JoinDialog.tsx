import { useEffect, useState } from "preact/hooks";
import { ask } from "../../api/client.ts";
import { currentToken, setToken } from "../../api/token.ts";
import { useTask } from "../../lib/task.ts";
import type * as Rest from "../../protocol/rest.ts";
import { Button } from "../../ui/Button.tsx";
import { Fault } from "../../ui/Fault.tsx";
import { InputField } from "../../ui/fields.tsx";
import { withFields } from "../../ui/forms.ts";
import { Modal } from "../../ui/Modal.tsx";
import { MAX_CHARS } from "./api.ts";
import type { Classroom } from "./classroom.ts";

export function JoinDialog({ secret, classroom }: { secret: string; classroom: Classroom }) {
  const { isBusy, fault, attempt } = useTask();
  const [invitation, setInvitation] = useState<Rest.Invitation>();
  const [isSomeoneElse, setSomeoneElse] = useState(false);
  const look = () =>
    attempt(async () => {
      if (currentToken()) await classroom.session.identify().catch(() => {}); // it may be an old one
      setInvitation(await ask<Rest.Invitation>("POST", "invitation", { secret }));
    });
  useEffect(() => void look(), []);

  function close(): void {
    classroom.show(undefined);
    classroom.connect();
  }

  async function enter({ id }: Rest.Invitation, isNew: boolean): Promise<void> {
    await classroom.session.identify();
    const lesson = classroom.me?.lessons.find((each) => each.id === id);
    if (lesson) classroom.openCopy(lesson);
    close();
    if (isNew && lesson?.instructions) classroom.show({ name: "lesson", lesson: id });
  }

  async function join(to: Rest.Invitation, name: string): Promise<void> {
    const body = { secret, name, anew: isSomeoneElse };
    const { token } = await ask<Rest.Joined>("POST", "join", body);
    if (token) setToken(token);
    await enter(to, true);
  }

  const present = isSomeoneElse ? null : (invitation?.known_as ?? classroom.me?.name);
  const someoneElse = present && (
    <Button class="quiet" onClick={() => setSomeoneElse(true)}>
      I am someone else
    </Button>
  );

  function body() {
    if (!invitation) {
      return (
        <div class="modal-body stack">
          {fault ? <Fault text={fault} /> : <p class="faint">Asking the server…</p>}
          <div class="actions">
            <Button disabled={isBusy} onClick={look}>
              Try again
            </Button>
          </div>
        </div>
      );
    }
    if (invitation.is_yours) {
      return (
        <div class="modal-body stack">
          <p>
            This is your own join link, and it works. To try it as a student, open it in a private window.
          </p>
        </div>
      );
    }
    if (invitation.known_as && present) {
      return (
        <div class="modal-body stack">
          <p>
            Welcome back, <strong>{present}</strong>.
          </p>
          <Fault text={fault} />
          <div class="actions">
            {someoneElse}
            <Button class="primary" ref={focus} onClick={() => attempt(() => enter(invitation, false))}>
              Continue
            </Button>
          </div>
        </div>
      );
    }
    return (
      <form
        key={isSomeoneElse}
        class="modal-body stack"
        onSubmit={withFields((field) => attempt(() => join(invitation, field("name"))))}
      >
        <InputField
          label="Your name"
          name="name"
          defaultValue={present ?? ""}
          maxLength={MAX_CHARS.name}
          autocomplete="name"
          required
          ref={focus}
        />
        <p class="faint">
          {invitation.is_lesson
            ? "You get your own copy of the exercise, kept in this browser. Your teacher sees your name and what you hand in."
            : "You can then run and share on this server. Its owner sees your name and how much your runs use."}
        </p>
        {isSomeoneElse && (
          <p class="callout">
            This signs {classroom.me?.name} out of this browser. The teacher can sign them in again.
          </p>
        )}
        <Fault text={fault} />
        <div class="actions">
          {someoneElse}
          <Button type="submit" class="primary" disabled={isBusy}>
            Join
          </Button>
        </div>
      </form>
    );
  }

  return (
    <Modal title={invitation?.title ?? "Join"} class="narrow classroom" onClose={close}>
      {body()}
    </Modal>
  );
}

/** These arrive after the dialog has opened, too late for `autofocus`. */
function focus(element: HTMLElement | null): void {
  queueMicrotask(() => element?.focus());
}

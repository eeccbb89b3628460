import { useEffect, useState } from "preact/hooks";
import { ask } from "../../api/client.ts";
import { useTask } from "../../lib/task.ts";
import type * as Rest from "../../protocol/rest.ts";
import { Button } from "../../ui/Button.tsx";
import { Fault } from "../../ui/Fault.tsx";
import { withFields } from "../../ui/forms.ts";
import { Modal } from "../../ui/Modal.tsx";
import { Displacing, focus, NameInput, OwnComputer, PasswordInput } from "./account/fields.tsx";
import { MIN_PASSWORD_CHARS } from "./api.ts";
import type { Classroom } from "./classroom.ts";

const ABOUT_A_LESSON =
  "You get your own copy of the exercise, saved on the server as you type. Your teacher can read that copy at any time, and sees your name and what you hand in. Your other projects are private.";
const ABOUT_A_LINK =
  "You can then run and share on this server. Its owner sees your name and how much your runs use.";

export function JoinDialog({ secret, classroom }: { secret: string; classroom: Classroom }) {
  const { isBusy, fault, attempt } = useTask();
  const [invitation, setInvitation] = useState<Rest.Invitation>();
  const [isSomeoneElse, setSomeoneElse] = useState(false);
  const { session, me } = classroom;
  const look = () =>
    attempt(async () => {
      await session.identify().catch(() => {}); // nobody need be signed in
      setInvitation(await ask<Rest.Invitation>("POST", "invitation", { secret }));
    });
  useEffect(() => void look(), []);

  async function join({ id }: Rest.Invitation, field: (name: string) => string): Promise<void> {
    const [name, password] = [field("name"), field("password") || null];
    if (!password && (await ask<Rest.Invitation>("POST", "invitation", { secret, name })).has_password) {
      throw new Error(`${name} has a password. Give it, or if you are another ${name}, add an initial.`);
    }
    // A guest who gives their own name and a password stays the same person.
    const body = { secret, name, password, anew: isSomeoneElse || !password };
    await classroom.enter(await ask<Rest.SignedIn>("POST", "join", body), field("own") !== "", id);
  }

  async function joinAs(name: string, { id }: Rest.Invitation): Promise<void> {
    await ask("POST", "join", { secret, name });
    await classroom.arrive({ lesson: id, isNew: true });
  }

  function body() {
    if (!invitation) {
      return (
        <>
          {fault ? <Fault text={fault} /> : <p class="faint">Asking the server…</p>}
          <div class="actions">
            {fault && (
              <Button onClick={() => classroom.show({ name: "signIn" })}>Sign in to your account</Button>
            )}
            <Button disabled={isBusy} onClick={look}>
              Try again
            </Button>
          </div>
        </>
      );
    }
    if (invitation.is_yours) {
      return (
        <p>This is your own join link, and it works. To try it as a student, open it in a private window.</p>
      );
    }
    const present = me?.role === "member" && !isSomeoneElse ? me.name : null;
    if (present && invitation.known_as) {
      const resume = () => attempt(() => classroom.arrive({ lesson: invitation.id, isNew: false }));
      return (
        <>
          <p class="prose">
            Welcome back, <strong>{present}</strong>.
          </p>
          <Fault text={fault} />
          <div class="actions">
            <Button class="quiet" onClick={() => setSomeoneElse(true)}>
              I am someone else
            </Button>
            <Button class="primary" ref={focus} onClick={resume}>
              Continue
            </Button>
          </div>
        </>
      );
    }
    const isRemoved = me?.lost.some(({ id }) => id === invitation.id);
    return (
      <>
        <p class="faint">{invitation.is_lesson ? ABOUT_A_LESSON : ABOUT_A_LINK}</p>
        {present && (
          <div class="join-present">
            <p class="prose">
              <strong>{present}</strong> is signed in here
              {isRemoved ? ", and has been removed from this. Its owner can let them back in." : "."}
            </p>
            {!isRemoved && (
              <Button disabled={isBusy} onClick={() => attempt(() => joinAs(present, invitation))}>
                <span class="clipped">Continue as {present}</span>
              </Button>
            )}
          </div>
        )}
        {present && <h3>Someone else</h3>}
        <form class="stack" onSubmit={withFields((field) => attempt(() => join(invitation, field)))}>
          <NameInput />
          <PasswordInput isOptional />
          <p class="faint">
            If you have joined anything here before, give the same name and password. If not, choose a
            password of at least {MIN_PASSWORD_CHARS} characters. Without one you are a guest, in this browser
            only.
          </p>
          <OwnComputer />
          <Displacing session={session} />
          <Fault text={fault} />
          <div class="actions">
            <Button type="submit" class="primary" disabled={isBusy}>
              Join
            </Button>
          </div>
        </form>
      </>
    );
  }

  return (
    <Modal title={invitation?.title ?? "Join"} class="narrow classroom" onClose={() => classroom.close()}>
      <div class="modal-body stack">{body()}</div>
    </Modal>
  );
}

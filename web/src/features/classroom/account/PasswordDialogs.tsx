// Choosing a password: for oneself, or through a link that resets it.

import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { ask, type Me, ServerError } from "../../../api/client.ts";
import { useTask } from "../../../lib/task.ts";
import type * as Rest from "../../../protocol/rest.ts";
import { Button } from "../../../ui/Button.tsx";
import { Empty } from "../../../ui/Empty.tsx";
import { Fault } from "../../../ui/Fault.tsx";
import { Submit } from "../../../ui/fields.tsx";
import { withFields } from "../../../ui/forms.ts";
import { Modal } from "../../../ui/Modal.tsx";
import { MIN_PASSWORD_CHARS } from "../api.ts";
import type { Classroom } from "../classroom.ts";
import { Displacing, focus, NameInput, OwnComputer, PasswordInput } from "./fields.tsx";

const NAME_TAKEN = 409;

type Fields = (name: string) => string;

export function PasswordDialog({ me, classroom }: { me: Me; classroom: Classroom }) {
  const { session } = classroom;
  const [isChange] = useState(me.has_password);
  const [isDone, setDone] = useState(false);
  const close = () => classroom.show(undefined);

  async function save(field: Fields): Promise<void> {
    await ask("PUT", "password", {
      name: field("name"),
      password: field("password"),
      present: field("present"),
    });
    if (!isChange) session.setOwnComputer(field("own") !== "");
    await session.identify().catch(() => {});
    setDone(true);
  }

  return (
    <Modal
      title={isChange ? "Change your password" : "Choose a password"}
      class="narrow classroom"
      onClose={close}
    >
      {isDone ? (
        <div class="modal-body stack" role="status">
          <Empty icon="check" title="Your password is saved">
            Sign in with it as {me.name}, on any computer.
          </Empty>
          <div class="actions">
            <Button ref={focus} onClick={close}>
              Done
            </Button>
          </div>
        </div>
      ) : (
        <PasswordForm name={me.name ?? ""} asksPresent={isChange} save={save} cancel={close}>
          {isChange ? <p class="faint">This signs you out on every other computer.</p> : <OwnComputer />}
        </PasswordForm>
      )}
    </Modal>
  );
}

export function ResetDialog({ secret, classroom }: { secret: string; classroom: Classroom }) {
  const { fault, attempt } = useTask();
  const [person, setPerson] = useState<Rest.PersonSummary>();
  useEffect(() => void attempt(async () => setPerson(await ask("POST", "reset/person", { secret }))), []);
  useEffect(classroom.refresh, []); // to know what signing them out would mean for whoever is signed in
  const close = () => classroom.close();

  async function save(field: Fields): Promise<void> {
    const body = { secret, name: field("name"), password: field("password") };
    await classroom.enter(await ask<Rest.SignedIn>("POST", "reset", body), field("own") !== "");
  }

  return (
    <Modal title="Choose a new password" class="narrow classroom" onClose={close}>
      {person ? (
        <PasswordForm name={person.name} asksPresent={false} save={save} cancel={close}>
          <OwnComputer />
          <p class="faint">This link works once. It signs {person.name} in here, and out everywhere else.</p>
          {classroom.session.person.value?.id !== person.id && <Displacing session={classroom.session} />}
        </PasswordForm>
      ) : (
        <div class="modal-body">
          {fault ? <Fault text={fault} /> : <p class="faint">Asking the server…</p>}
        </div>
      )}
    </Modal>
  );
}

interface FormProps {
  name: string;
  asksPresent: boolean;
  save(field: Fields): Promise<void>;
  cancel(): void;
  children: ComponentChildren;
}

/** The name can be changed only if someone else has it. */
function PasswordForm({ name, asksPresent, save, cancel, children }: FormProps) {
  const { isBusy, fault, attempt } = useTask();
  const [isNameTaken, setNameTaken] = useState(false);
  const submit = withFields((field) =>
    attempt(() =>
      save(field).catch((error) => {
        if (error instanceof ServerError && error.status === NAME_TAKEN) setNameTaken(true);
        throw error;
      }),
    ),
  );
  return (
    <form class="modal-body stack" onSubmit={submit}>
      <NameInput name={name} isFixed={!isNameTaken} />
      {asksPresent && <PasswordInput label="Present password" name="present" />}
      <PasswordInput label="New password" isNew />
      <p class="faint">It needs at least {MIN_PASSWORD_CHARS} characters.</p>
      {children}
      <Fault text={fault} />
      <Submit verb="Save" disabled={isBusy} cancel={cancel} />
    </form>
  );
}

import { ask } from "../../../api/client.ts";
import { useTask } from "../../../lib/task.ts";
import type * as Rest from "../../../protocol/rest.ts";
import { Fault } from "../../../ui/Fault.tsx";
import { Submit } from "../../../ui/fields.tsx";
import { withFields } from "../../../ui/forms.ts";
import { Modal } from "../../../ui/Modal.tsx";
import type { Classroom } from "../classroom.ts";
import { Displacing, NameInput, OwnComputer, PasswordInput } from "./fields.tsx";

export function SignInDialog({ classroom }: { classroom: Classroom }) {
  const { isBusy, fault, attempt } = useTask();
  const close = () => classroom.show(undefined);
  const submit = withFields((field) =>
    attempt(async () => {
      const body = { name: field("name"), password: field("password") };
      await classroom.enter(await ask<Rest.SignedIn>("POST", "sign-in", body), field("own") !== "");
    }),
  );
  return (
    <Modal title="Sign in" class="narrow classroom" onClose={close}>
      <form class="modal-body stack" onSubmit={submit}>
        <NameInput />
        <PasswordInput />
        <OwnComputer />
        <p class="faint">
          New here? Open the join link that you were given. The server's owner signs in with the link that
          “torchyard serve” printed.
        </p>
        <Displacing session={classroom.session} />
        <Fault text={fault} />
        <Submit verb="Sign in" disabled={isBusy} cancel={close} />
      </form>
    </Modal>
  );
}

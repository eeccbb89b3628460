import { nameOf, type Offer, type Session } from "../../../api/session.ts";
import { Button } from "../../../ui/Button.tsx";
import { Modal } from "../../../ui/Modal.tsx";
import { wayBack } from "../classroom.ts";
import { spoken } from "./fields.tsx";

/** Asks before a link changes who is signed in. */
export function OfferDialog({ offer: { next, lesson }, session }: { offer: Offer; session: Session }) {
  const [present, other] = [session.name.value, nameOf(next)].map(spoken);
  const close = () => (session.offer.value = undefined);
  return (
    <Modal title="Sign in as someone else?" class="narrow classroom" onClose={close}>
      <div class="modal-body stack">
        <p class="prose">
          This link signs in <strong>{other}</strong>. That signs <strong>{present}</strong> out of this
          browser, in all its tabs. {wayBack(session)}
        </p>
        <p class="faint">To be both at once, open the link in a private window.</p>
        <div class="actions">
          <Button onClick={() => session.become(next, lesson ? `#lesson=${lesson}` : "").then(close)}>
            <span class="clipped">Sign in as {other}</span>
          </Button>
          <Button class="primary" autofocus onClick={close}>
            <span class="clipped">Stay as {present}</span>
          </Button>
        </div>
      </div>
    </Modal>
  );
}

import { useState } from "preact/hooks";
import { Button } from "../../../ui/Button.tsx";
import { IconButton } from "../../../ui/IconButton.tsx";
import type { Classroom } from "../classroom.ts";

/** Asks a member to sign in again, or to choose a password. */
export function AccountBar({ classroom }: { classroom: Classroom }) {
  const { session, me } = classroom;
  const [isDismissed, setDismissed] = useState(false);
  if (session.person.value?.role !== "member") return null;
  if (session.hasEnded.value) {
    return (
      <section class="strip notice" aria-label="Account">
        <p role="status">
          The sign-in of {session.name.value} has ended here, so nothing is saved to the server.
        </p>
        <Button onClick={() => classroom.show({ name: "signIn" })}>Sign in again</Button>
      </section>
    );
  }
  if (!me || me.has_password || isDismissed) return null;
  return (
    <section class="strip notice" aria-label="Account">
      <p>
        {me.name} has no password. With one, your work opens on any computer
        {session.isOwnComputer.value ? "." : ", and here after the browser has closed."}
      </p>
      <Button onClick={() => classroom.show({ name: "password" })}>Choose a password</Button>
      <IconButton icon="close" label="Not now" onClick={() => setDismissed(true)} />
    </section>
  );
}

// What the forms that sign someone in have in common.

import { useState } from "preact/hooks";
import { OWNER_NAME, type Session } from "../../../api/session.ts";
import { Button } from "../../../ui/Button.tsx";
import { InputField } from "../../../ui/fields.tsx";
import { MAX_CHARS, MIN_PASSWORD_CHARS } from "../api.ts";
import { wayBack } from "../classroom.ts";

/** For what arrives after its dialog has opened, too late for `autofocus`. */
export function focus(element: HTMLElement | null): void {
  queueMicrotask(() => element?.focus());
}

export function NameInput({ name = "", isFixed = false }: { name?: string; isFixed?: boolean }) {
  return (
    <InputField
      label="Your name"
      name="name"
      defaultValue={name}
      readOnly={isFixed}
      maxLength={MAX_CHARS.name}
      autocomplete="username"
      required
      ref={isFixed ? null : focus}
    />
  );
}

interface PasswordProps {
  label?: string;
  name?: string;
  isNew?: boolean;
  isOptional?: boolean;
}

export function PasswordInput({ label = "Password", name = "password", isNew, isOptional }: PasswordProps) {
  const [isShown, setShown] = useState(false);
  return (
    <div class="password-field">
      <InputField
        label={label}
        name={name}
        {...(isShown ? { type: "text" } : { type: "password" })}
        minLength={isNew ? MIN_PASSWORD_CHARS : 0}
        autocomplete={isNew ? "new-password" : "current-password"}
        autocapitalize="off"
        spellcheck={false}
        required={!isOptional}
      />
      <Button class="quiet" onClick={() => setShown(!isShown)}>
        {isShown ? "Hide" : "Show"}
      </Button>
    </div>
  );
}

/** The form's field `own` is empty unless it is ticked. */
export function OwnComputer() {
  return (
    <label class="check explained">
      <input type="checkbox" name="own" />
      <span>This is my own computer</span>
      <small class="faint">You then stay signed in. Otherwise closing the browser signs you out.</small>
    </label>
  );
}

/** A name as it stands in a sentence. */
export function spoken(name: string | undefined): string | undefined {
  return name === OWNER_NAME ? "the owner" : name;
}

/** What it means for whoever is signed in that someone else signs in. */
export function Displacing({ session }: { session: Session }) {
  const name = session.name.value;
  if (!name) return null;
  return (
    <p class="callout">
      Anyone else who signs in here signs {spoken(name)} out, in all tabs. {wayBack(session)}
    </p>
  );
}

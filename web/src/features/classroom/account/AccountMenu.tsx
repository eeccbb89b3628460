import { Button } from "../../../ui/Button.tsx";
import { Icon } from "../../../ui/Icon.tsx";
import { Menu, type MenuItem } from "../../../ui/Menu.tsx";
import type { Classroom } from "../classroom.ts";

/** Who is signed in, at every width. */
export function AccountMenu({ classroom }: { classroom: Classroom }) {
  const { session, me } = classroom;
  const [name, isOwn] = [session.name.value, session.isOwnComputer.value];
  const signIn = () => classroom.show({ name: "signIn" });
  if (!name) {
    return (
      <Button class="quiet account" onClick={signIn}>
        Sign in
      </Button>
    );
  }

  const items = (): (MenuItem | false)[] => [
    me?.role === "member" && {
      label: me.has_password ? "Change your password" : "Choose a password",
      icon: "pencil",
      act: () => classroom.show({ name: "password" }),
    },
    {
      label: isOwn ? "This is a shared computer" : "This is my own computer",
      icon: isOwn ? "people" : "person",
      act: () => session.setOwnComputer(!isOwn),
    },
    { label: "Switch to another person", icon: "undo", act: signIn },
    { label: "Sign out", icon: "close", act: () => classroom.signOut() },
  ];
  const term = isOwn ? "on your own computer" : "until the browser closes";
  return (
    <Menu label={`Signed in as ${name}, ${term}`} class="button quiet account" items={items}>
      <Icon name="person" />
      <span class="clipped" data-testid="person">
        {name}
      </span>
    </Menu>
  );
}

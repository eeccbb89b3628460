import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { Icon, type IconName } from "./Icon.tsx";

const GAP_PIXELS = 6;

export interface MenuItem {
  label: string;
  icon: IconName;
  act(): void;
  class?: string;
}

interface Props {
  label: string;
  class: string;
  tabIndex?: number;
  /** Called as the menu opens. Items that are false are left out. */
  items(): (MenuItem | false)[];
  children: ComponentChildren;
}

/** A button, and the menu that it opens. */
export function Menu({ label, class: kind, tabIndex, items, children }: Props) {
  const id = useId();
  const button = useRef<HTMLButtonElement>(null);
  const menu = useRef<HTMLDivElement>(null);
  const [isOpen, setOpen] = useState(false);

  useLayoutEffect(() => {
    if (!isOpen || !button.current || !menu.current) return;
    placeBeside(menu.current, button.current.getBoundingClientRect());
    menu.current.querySelector("button")?.focus();
  }, [isOpen]);

  function onKey(event: KeyboardEvent): void {
    event.stopPropagation();
    if (event.key === "Tab") menu.current?.hidePopover();
    else moveFocus(event, "button");
  }

  function choose({ act }: MenuItem): void {
    menu.current?.hidePopover();
    act();
  }

  return (
    <>
      <button
        ref={button}
        type="button"
        class={kind}
        title={label}
        tabIndex={tabIndex}
        popovertarget={id}
        aria-haspopup="menu"
      >
        {children}
      </button>
      <div
        ref={menu}
        id={id}
        class="menu"
        popover="auto"
        role="menu"
        aria-label={label}
        onToggle={(event) => setOpen(event.newState === "open")}
        onKeyDown={onKey}
      >
        {isOpen &&
          items().map(
            (item) =>
              item && (
                <button
                  key={item.label}
                  type="button"
                  role="menuitem"
                  class={item.class}
                  onClick={() => choose(item)}
                >
                  <Icon name={item.icon} />
                  {item.label}
                </button>
              ),
          )}
      </div>
    </>
  );
}

/** Takes the focus up and down a list, for the arrow keys, Home and End. */
export function moveFocus(event: KeyboardEvent, selector: string): void {
  const list = event.currentTarget as HTMLElement;
  const all = Array.from(list.querySelectorAll<HTMLElement>(selector)).filter((each) => each.offsetParent);
  const at = all.indexOf(event.target as HTMLElement);
  const next = { ArrowDown: (at + 1) % all.length, ArrowUp: at - 1, Home: 0, End: -1 }[event.key];
  if (next === undefined || at < 0) return;
  event.preventDefault();
  all.at(next)?.focus();
}

function placeBeside(menu: HTMLElement, button: DOMRect): void {
  const { width, height } = menu.getBoundingClientRect();
  const below = button.bottom + GAP_PIXELS;
  const top = below + height < innerHeight ? below : button.top - GAP_PIXELS - height;
  menu.style.left = `${Math.max(GAP_PIXELS, Math.min(button.left, innerWidth - width - GAP_PIXELS))}px`;
  menu.style.top = `${Math.max(GAP_PIXELS, top)}px`;
}

import type { ReadonlySignal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import type { FileView } from "../editor/EditorPane.tsx";
import type { Incoming } from "../projects/incoming.ts";
import type { ProjectFile } from "../protocol/sandbox.ts";
import type { MenuItem } from "../ui/Menu.tsx";

/** What a feature adds to the page. app/features.ts lists the features, and gives each what it asks for. */
export interface Feature {
  /** In the toolbar. */
  button?: ComponentChildren;
  /** In the toolbar, next to the buttons that run, at every width. */
  badge?: ComponentChildren;
  /** Between the toolbar and the panes. */
  bar?: ComponentChildren;
  /** Over the page. */
  overlay?: ComponentChildren;
  /** Takes the stage's place while it has a value. */
  stage?: ReadonlySignal<ComponentChildren>;
  /** In the project's menu. */
  menuItem?: MenuItem;
  /** In the project's menu on a phone, whose toolbar has no room for `button`. */
  phoneItem?(): MenuItem | false;
  /** Among the gallery's ways to start. */
  starter?: MenuItem;

  /** Beside the tabs, for the file that is shown. */
  fileButton?(file: ProjectFile): ComponentChildren;
  fileView?: FileView;
  /** Says whether it deals with a file that was dropped or fetched. */
  claimFile?(file: Incoming): boolean;
  /** The way to open an address that was pasted, if it is one for this feature. */
  openerOf?(address: string): (() => Promise<void>) | undefined;

  /** Says whether it has started what Run should start, in place of the entry file. */
  claimRun?(): Promise<boolean>;

  /** Opens the project that the page's address names, and says whether there is one. */
  openAddress?(): Promise<boolean>;
  /** Called once, when the visit's first project is open. */
  onArrival?(): void;
  /** Python is not fetched at the start. The feature wakes the page when it is wanted. */
  defersPython?: boolean;

  /** Says whether it deals with a link that was pasted in place of a token. */
  claimLink?(text: string): boolean;
  /** While this holds, the lack of a token is no news. The feature connects afterwards. */
  isSigningIn?(): boolean;
}

import { render } from "preact";
import type { Launcher } from "../run/launch.ts";
import { followTheme } from "../ui/theme.ts";
import { App } from "./App.tsx";
import { featuresOf } from "./features.ts";
import { Playground } from "./playground.ts";
import { listenForShortcuts } from "./shortcuts.tsx";
// In this order, since a later sheet overrides an earlier one.
import "../ui/theme.css";
import "./layout.css";
import "../ui/layout.css";
import "../ui/controls.css";
import "../projects/files/files.css";
import "./banners.css";
import "../ui/toasts.css";
import "../ui/modal.css";
import "./help.css";
import "./gallery.css";
import "./widths.css";

export function showPage(launcher: Launcher): void {
  followTheme();
  const playground = new Playground(launcher);
  playground.start(featuresOf(playground));
  listenForShortcuts(playground);
  render(<App playground={playground} />, document.body.appendChild(document.createElement("div")));
}

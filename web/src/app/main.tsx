import { render } from "preact";
import { followTheme } from "../ui/theme.ts";
import { App } from "./App.tsx";
import { featuresOf } from "./features.ts";
import { Playground } from "./playground.ts";
import "../ui/theme.css";
import "../ui/layout.css";
import "../ui/controls.css";
import "../projects/files/files.css";
import "../ui/messages.css";
import "../ui/dialogs.css";
import "./widths.css";

followTheme();
const playground = new Playground();
playground.start(featuresOf(playground));
render(<App playground={playground} />, document.body.appendChild(document.createElement("div")));

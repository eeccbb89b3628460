import { render } from "preact";
import { Playground } from "./playground.ts";
import { App } from "./views/App.tsx";
import { followTheme } from "./views/theme.ts";
import "./styles/theme.css";
import "./styles/layout.css";
import "./styles/controls.css";
import "./styles/files.css";
import "./styles/messages.css";
import "./styles/dialogs.css";
import "./styles/widths.css";

followTheme();
const playground = new Playground();
playground.start();
render(<App playground={playground} />, document.body.appendChild(document.createElement("div")));

// The page's entry, which is kept small. Python's boot is the longest wait of a visit, so it begins before the rest
// of the page has been read and drawn.

import { defersPython } from "../features/share/address.ts";
import { Launcher } from "../run/launch.ts";
import { RunState } from "../run/state.ts";

const page = import("./page.tsx");
const launcher = new Launcher(new RunState(), page);
const booting = defersPython() ? undefined : launcher.pool.startEarly();
void Promise.all([page, booting]).then(([{ showPage }]) => showPage(launcher));

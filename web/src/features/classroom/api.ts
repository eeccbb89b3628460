// The classroom's routes, as docs/reference/rest.md lists them.

import type * as Rest from "../../protocol/rest.ts";

// An answer has the fields that a request may leave out.
export type Exercise = Required<Rest.Project>;
export type Work = Required<Rest.WholeHandIn>;
export type Results = Pick<Work, "output" | "charts" | "pictures" | "controls" | "run" | "edited">;
export type ChartLine = Rest.Line;
/** JSON has no NaN or infinity, so those go by name. */
export type Value = ChartLine["values"][number];
export type Link = Rest.LinkSummary;
export type WholeLink = Rest.WholeLink;
export type Member = Rest.MemberSummary;
export type HandIn = Rest.HandInSummary;

/** The server's limits on text. */
export const MAX_CHARS = { name: 60, title: 80, prose: 5000 } as const;
export const MIN_PASSWORD_CHARS = 8;

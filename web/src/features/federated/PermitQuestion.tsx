// Asks the user whether a script may use an experiment. What it says of one comes from the server, not the script.

import type { ComponentChildren } from "preact";
import { usePolled } from "../../api/polling.ts";
import { counted } from "../../lib/format.ts";
import { Consent } from "../../ui/Consent.tsx";
import { type Experiment, MAX_ROUNDS, type Summary } from "./api.ts";
import type { Permits, Question } from "./permits.ts";

interface Props {
  question: Question;
  permits: Permits;
}

export function PermitQuestion({ isEmbedded, ...props }: Props & { isEmbedded: boolean }) {
  if (props.question.kind === "join") return <ToJoin {...props} />;
  if (!isEmbedded) return <ToManage {...props} />;
  return (
    <Banner {...props}>An embed cannot open an experiment. Open the code in Torchyard to do that.</Banner>
  );
}

function ToManage(props: Props) {
  const { answer, fault } = usePolled<Summary[]>("experiments");
  const name = <Name text={props.question.subject} />;
  if (!answer) return fault ? <Banner {...props}>{fault}</Banner> : null;
  const own = answer.find((each) => each.name === props.question.subject);
  return (
    <Banner {...props} verb="Allow">
      {own ? (
        <>
          This script wants to manage your experiment {name}, which has{" "}
          {counted(own.finished, "finished round")}. It could also begin it again, change the code behind its
          link, or delete it.
        </>
      ) : (
        <>
          This script wants to open an experiment, {name}, on this server. Whoever gets its link can read the
          code, any files that the script adds, and the model's weights.
        </>
      )}
    </Banner>
  );
}

function ToJoin(props: Props) {
  const { answer, fault } = usePolled<Experiment>(
    `experiments/${props.question.subject}?after=${MAX_ROUNDS}`,
  );
  if (!answer) return fault ? <Banner {...props}>{fault}</Banner> : null;
  return (
    <Banner {...props} verb="Join">
      This script wants to join <Name text={answer.name} />, an experiment of{" "}
      {answer.manager === null ? "the server's owner" : <Name text={answer.manager} />}. Everyone in it sees
      your name, and gets what the script sends: that should be weights and losses, but could be anything in
      this project. Your data is computed on the server.
    </Banner>
  );
}

function Name({ text }: { text: string }) {
  return (
    <strong>
      “<bdi>{text}</bdi>”
    </strong>
  );
}

/** Without a `verb` there is nothing to allow. */
function Banner({
  question,
  permits,
  verb,
  children,
}: Props & { verb?: string; children: ComponentChildren }) {
  return (
    <Consent verb={verb} onAnswer={(allowed) => permits.answer(question, allowed)}>
      {children} {permits.fault.value}
    </Consent>
  );
}

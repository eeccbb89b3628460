// Above the panes: a script's question, and then how its experiment stands.

import { usePolled } from "../../api/polling.ts";
import { Button } from "../../ui/Button.tsx";
import { Icon } from "../../ui/Icon.tsx";
import { type Summary, useExperiment } from "./api.ts";
import { PermitQuestion } from "./PermitQuestion.tsx";
import type { Permits } from "./permits.ts";
import { progressOf } from "./progress.ts";
import "./strip.css";

export interface StripProps {
  permits: Permits;
  /** Shows an experiment in full. An embed has no such view, and may not open an experiment. */
  onDetails?(id: string): void;
}

export function Strip({ permits, onDetails }: StripProps) {
  const [question, inUse] = [permits.question.value, permits.inUse.value];
  if (question) {
    const key = `${question.kind} ${question.subject}`;
    return <PermitQuestion key={key} question={question} permits={permits} isEmbedded={!onDetails} />;
  }
  if (!inUse || !onDetails) return null;
  const Bar = inUse.kind === "join" ? BarById : BarByName;
  return <Bar key={inUse.subject} subject={inUse.subject} onDetails={onDetails} />;
}

interface BarProps {
  subject: string;
  onDetails(id: string): void;
}

function BarByName({ subject, onDetails }: BarProps) {
  const found = usePolled<Summary[]>("experiments").answer?.find(({ name }) => name === subject);
  return found ? <BarById key={found.id} subject={found.id} onDetails={onDetails} /> : null;
}

function BarById({ subject, onDetails }: BarProps) {
  const { answer: experiment, fault } = useExperiment(subject);
  if (!experiment && !fault) return null;
  return (
    <section class="strip experiment-bar" aria-label="Experiment">
      <Icon name="people" />
      <strong class="clipped">{experiment?.name}</strong>
      <span class="clipped spacer" data-testid="experiment-progress">
        {fault || (experiment && progressOf(experiment))}
      </span>
      <Button class="small" onClick={() => onDetails(subject)}>
        {experiment?.is_yours ? "Manage" : "Details"}
      </Button>
    </section>
  );
}

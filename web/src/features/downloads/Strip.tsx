import { Button } from "../../ui/Button.tsx";
import { Consent } from "../../ui/Consent.tsx";
import type { DownloadPermits, Question } from "./permits.ts";

export interface StripProps {
  permits: DownloadPermits;
  /** An embed has none. Another site frames it, and could steer a click, so it can allow no new host. */
  onDetails?(): void;
}

export function Strip({ permits, onDetails }: StripProps) {
  const question = permits.question.value;
  if (question) {
    const canAllow = question.listed || onDetails;
    return (
      <Consent
        key={question.host}
        verb={canAllow ? (question.listed ? "Allow" : "Allow this site") : undefined}
        onAnswer={(allowed) => permits.answer(question, allowed)}
      >
        <Wording question={question} /> {!canAllow && "Open the code in Torchyard to allow a site."}
        {permits.fault.value}
        <code class="download-address">{question.url}</code>
      </Consent>
    );
  }
  return (
    <div class="strip download-bar" role="status">
      <p class="spacer">This project downloads from {permits.hosts.value.join(", ")}</p>
      {onDetails && (
        <Button class="quiet small" onClick={onDetails}>
          Downloads
        </Button>
      )}
    </div>
  );
}

function Wording({ question: { host, listed, isBorrowed } }: { question: Question }) {
  return (
    <>
      {isBorrowed ? "This script may be someone else's, and" : "This script"} wants to download from{" "}
      <strong>{host}</strong>
      {listed
        ? "."
        : ", which is not on this server's list. Allowing it holds for everyone here, until you remove it."}
      {isBorrowed && " The addresses that it asks for could tell that site anything in this project."}
    </>
  );
}

// A link for which nothing is stored: an example's own, that of a share as it came, or one that holds the project.

import { useEffect, useState } from "preact/hooks";
import { serverUrl } from "../../api/urls.ts";
import { messageOf } from "../../lib/errors.ts";
import type { Project } from "../../projects/project.ts";
import { checkHasNoToken } from "../../projects/secrets.ts";
import { CopyField } from "../../ui/fields.tsx";
import { type LinkView, queryOf, sharedId } from "./address.ts";
import { shareUrl } from "./api.ts";
import { fragmentOf } from "./fragment.ts";

type Outcome = { label: string; url: string } | { refusal: string };

export function UnstoredLink({ project, view }: { project: Project; view: LinkView }) {
  const [link, setLink] = useState<Outcome>();
  const query = queryOf(view);
  useEffect(() => {
    let isWanted = true;
    linkFor(project, view)
      .catch((error) => ({ refusal: messageOf(error) }))
      .then((made) => isWanted && setLink(made));
    return () => {
      isWanted = false;
    };
  }, [project, query]);

  return (
    <div class="unstored-link">
      {link &&
        ("url" in link ? <CopyField label={link.label} text={link.url} /> : <small>{link.refusal}</small>)}
    </div>
  );
}

async function linkFor(project: Project, view: LinkView): Promise<Outcome> {
  checkHasNoToken(view);
  const query = queryOf(view);
  const id = sharedId();
  if (id) return { label: "Or the link that this came by", url: shareUrl(id) + query };
  if (project.example) {
    const url = serverUrl(`examples/${encodeURIComponent(project.example)}`) + query;
    return { label: "Or store nothing: this example's own link, without the run", url };
  }
  const fragment = await fragmentOf(project);
  if (!fragment)
    return { refusal: "A smaller project could also travel inside its link, with nothing stored." };
  return {
    label: "Or store nothing: this link holds the code itself, without the run",
    url: serverUrl(query + fragment),
  };
}

import { usePolled } from "../../../api/polling.ts";
import { dateOf } from "../../../lib/format.ts";
import { Button } from "../../../ui/Button.tsx";
import { Empty } from "../../../ui/Empty.tsx";
import { Fault } from "../../../ui/Fault.tsx";
import { Badge, Table } from "../../../ui/Table.tsx";
import type { Link } from "../api.ts";
import type { Classroom } from "../classroom.ts";

const TEXTS = {
  lessons: {
    about:
      "A lesson is one link. It asks each student's name and password, opens their own copy of your project, and collects what they hand in.",
    make: "Make a lesson from this project",
    none: "No lessons yet",
  },
  links: {
    about:
      "Whoever opens a join link may run and share here, but not administer. You can revoke it at any time.",
    make: "Make a join link",
    none: "No join links yet",
  },
};

export function LinkList({ lessons, classroom }: { lessons: boolean; classroom: Classroom }) {
  const { answer, fault } = usePolled<Link[]>("links");
  const tab = lessons ? "lessons" : "links";
  const links = answer?.filter(({ instructions }) => (instructions !== null) === lessons);
  return (
    <>
      <div class="class-row">
        <p class="faint spacer">{TEXTS[tab].about}</p>
        <Button class="primary" icon="plus" onClick={() => classroom.showOwner(`${tab}/new`)}>
          {TEXTS[tab].make}
        </Button>
      </div>
      <Fault text={fault} />
      {links?.length === 0 && <Empty icon={lessons ? "people" : "link"} title={TEXTS[tab].none} />}
      {links && links.length > 0 && (
        <Table
          label={lessons ? "Lessons" : "Join links"}
          columns={["Title", "State", "Joined", ...(lessons ? ["Handed in"] : []), "Made"]}
        >
          {links.map((link) => (
            <tr key={link.id}>
              <th scope="row">
                <button
                  type="button"
                  class="class-open"
                  onClick={() => classroom.showOwner(`${tab}/${link.id}`)}
                >
                  {link.title}
                </button>
              </th>
              <td>
                <LinkState link={link} />
              </td>
              <td>
                {link.joined} of {link.capacity}
              </td>
              {lessons && <td>{link.handed_in}</td>}
              <td colSpan={2}>{dateOf(link.created)}</td>
            </tr>
          ))}
        </Table>
      )}
    </>
  );
}

export function LinkState({ link: { revoked, closed } }: { link: Link }) {
  if (revoked) return <Badge tone="danger">revoked</Badge>;
  return closed ? <Badge>closed to hand-ins</Badge> : <Badge tone="good">open</Badge>;
}

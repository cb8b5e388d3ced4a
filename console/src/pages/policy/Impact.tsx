// What a change would do to people, and to the text of the policy.

import type { RehearsedFragment } from '../../gql/graphql';
import { Badge, Chips } from '../../ui/Badge';
import { Many } from '../../ui/Many';
import { Facts } from '../../ui/Page';
import { Notice } from '../../ui/states';

type Impact = RehearsedFragment['impact'];

const MOST_CHIPS = 8;

export function Shifts({ impact }: { impact: Impact }) {
  if (!impact) return <Notice tone="info">Seeing who would gain and lose access takes platform/access/review.</Notice>;
  if (impact.shifts.length === 0)
    return <Notice tone="info">What bindings and active grants give to each principal would stay the same.</Notice>;
  const chips = (items: string[]) => <Chips items={items} most={MOST_CHIPS} canOpen />;
  return (
    <Many items={[...impact.shifts.entries()]} className="stack">
      {([index, { gained, principals, actions, places }]) => (
        <li key={index} className="card stack">
          <h3>
            <Badge tone={gained ? 'good' : 'bad'}>{gained ? 'Gained' : 'Lost'}</Badge>
          </h3>
          <Facts of={{ By: chips(principals), Actions: chips(actions), Where: chips(places) }} />
        </li>
      )}
    </Many>
  );
}

const TONES: Record<string, string | undefined> = { '+': 'good', '-': 'bad' };

export function Diff({ text }: { text: string }) {
  return (
    <pre className="diff">
      {text
        .trimEnd()
        .split('\n')
        .map((line, index) =>
          line.startsWith('@@') ? (
            index > 0 && (
              <span key={index} className="muted">
                ⋮
              </span>
            )
          ) : (
            <span key={index} className={TONES[line.charAt(0)]}>
              {line}
            </span>
          ),
        )}
    </pre>
  );
}

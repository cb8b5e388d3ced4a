import { useGraph } from '../../api/cache';
import { useAddress, useSettled } from '../../lib/hooks';
import { Chips } from '../../ui/Badge';
import { Facts } from '../../ui/Page';
import { Loaded, Notice } from '../../ui/states';
import { AccessOf, Holdings } from '../access/Holdings';
import { isReveal, REVEAL } from './indirect';
import { PrincipalInput } from './QuestionForm';

export function PrincipalAccess() {
  const [{ as = '' }, update] = useAddress();
  const answer = useGraph(AccessOf, { principal: useSettled(as.trim(), 300) || null });
  return (
    <>
      <div className="fields compact">
        <PrincipalInput value={as} onChange={(value) => update({ as: value })} />
      </div>
      <Loaded from={answer}>
        {({ access }) => (
          <div className="stack">
            {access.locked && (
              <Notice tone="bad">{access.principal} is locked or has departed, and is refused all of this.</Notice>
            )}
            {access.teams.length > 0 && <Facts of={{ Teams: <Chips items={access.teams} /> }} />}
            <Holdings access={access} withOffers />
            {access.denies.some(({ actions }) => actions.some(isReveal)) && (
              <Notice tone="info">
                A deny of <code>{REVEAL}</code> stops only direct reads, unless it has <code>closeIndirectRoutes</code>.
                “Explain” lists the indirect routes that are left in a namespace.
              </Notice>
            )}
          </div>
        )}
      </Loaded>
    </>
  );
}

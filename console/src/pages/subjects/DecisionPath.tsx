// A decision as a picture: one lane for each binding that matched, from the principal to the place.

import { Ban, Check, Clock, Link2, MapPin, Shield, Unlink, User, Users, type LucideIcon } from 'lucide-react';
import { Link } from 'wouter';
import type { Decision, Question } from '../../api/decisions';
import { count, roleName, shortName } from '../../lib/text';
import { objectHref } from '../policy/kinds';

type Matched = Decision['matched'][number];
type Course = 'allow' | 'deny' | 'overridden' | 'missing';

const MOST_LANES = 12;

interface StepProps {
  icon: LucideIcon;
  kind: string;
  name: string;
  detail?: string;
  href?: string;
}

function Step({ icon: Icon, kind, name, detail, href }: StepProps) {
  return (
    <div className="step">
      <span className="step-kind">
        <Icon />
        {kind}
      </span>
      <strong>{href ? <Link href={href}>{name}</Link> : name}</strong>
      {detail && <small>{detail}</small>}
    </div>
  );
}

/** The curves between one end and the middle of each lane. Lanes are of equal height, so nothing is measured. */
function Fan({ courses, side }: { courses: Course[]; side: 'from' | 'to' }) {
  const middle = courses.length / 2;
  const curves = courses.map((course, lane) => {
    const [start, end] = side === 'from' ? [middle, lane + 0.5] : [lane + 0.5, middle];
    return <path key={lane} className={course} d={`M0 ${start}C.6 ${start} .4 ${end} 1 ${end}`} />;
  });
  // Denies come first, and are drawn last to lie on top.
  return (
    <div className="fan" aria-hidden>
      <svg viewBox={`0 0 1 ${courses.length}`} preserveAspectRatio="none">
        {curves.reverse()}
      </svg>
    </div>
  );
}

const VERDICTS = { allow: 'Allows', deny: 'Denies', overridden: 'Overridden', missing: '' };

function Lane({ matched, course, principal }: { matched: Matched; course: Course; principal: string }) {
  const { through, binding, grant, role, rule, scope } = matched;
  const team = /^team:(.+)/.exec(through)?.[1];
  const kind = matched.deny ? 'Deny binding' : 'Binding';
  return (
    <li className={`lane ${course}`}>
      {team ? (
        <Step icon={Users} kind="Team" name={team} href={objectHref('Team', team)} />
      ) : (
        <Step icon={User} kind="Subject" name={through === principal ? 'Named directly' : through} />
      )}
      <Step
        icon={grant ? Clock : Link2}
        kind={grant ? 'Grant' : kind}
        name={shortName(binding)}
        detail={scope === '/' ? 'at / (everywhere)' : `at ${scope}`}
        href={objectHref(grant ? 'AccessPolicy' : 'RoleBinding', binding)}
      />
      <Step icon={Shield} kind="Role" name={roleName(role)} detail={`rule ${rule}`} href={objectHref('Role', role)} />
      <span className="verdict">
        {course === 'deny' && <Ban />}
        {course === 'allow' && <Check />}
        {VERDICTS[course]}
      </span>
    </li>
  );
}

function placeName({ resource }: Question): string {
  if (!resource) return 'Keelward';
  const { type, cluster, namespace, name, scope } = resource as Record<string, string | undefined>;
  const place = [cluster ?? type, namespace, name].filter(Boolean).join(' / ');
  return scope ? `${place} at ${scope}` : place;
}

export function DecisionPath({ question, decision }: { question: Question; decision: Decision }) {
  const principal = question.as ?? '';
  const shown = decision.matched.slice(0, MOST_LANES);
  const undrawn = decision.matched.length - shown.length;
  const routes = decision.indirect.length;
  const courseOf = ({ deny }: Matched): Course => (deny ? 'deny' : decision.allowed ? 'allow' : 'overridden');
  const courses: Course[] = shown.length > 0 ? shown.map(courseOf) : ['missing'];
  return (
    <figure className="card path-frame" aria-label="Path of the decision">
      <div className="path">
        <Step icon={User} kind="Principal" name={principal} />
        <Fan courses={courses} side="from" />
        <ol>
          {shown.map((matched, index) => (
            <Lane key={index} matched={matched} course={courseOf(matched)} principal={principal} />
          ))}
          {shown.length === 0 && (
            <li className="lane missing">
              <Step icon={Unlink} kind="Binding" name="None leads here" />
            </li>
          )}
        </ol>
        <Fan courses={courses} side="to" />
        <div className={decision.allowed ? 'allow' : routes > 0 ? 'indirect' : 'deny'}>
          <Step icon={MapPin} kind="Place" name={placeName(question)} detail={question.action} />
        </div>
      </div>
      {(undrawn > 0 || routes > 0) && (
        <figcaption className="muted">
          {undrawn > 0 && `${count(undrawn, 'more binding')} matched. `}
          {routes > 0 &&
            `This shows only a direct read. The Secret can still be reached by ${count(routes, 'indirect route')}.`}
        </figcaption>
      )}
    </figure>
  );
}

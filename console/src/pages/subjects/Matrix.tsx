// Teams against namespaces, for one action. Only the window in view is asked about, so size does not slow it.

import { Ban, Check, ChevronLeft, ChevronRight, Clock, Minus, TriangleAlert } from 'lucide-react';
import { useState } from 'react';
import { Link } from 'wouter';
import { useGraph } from '../../api/cache';
import { inCluster } from '../../api/decisions';
import { useNamespaces } from '../../api/places';
import { graphql } from '../../gql';
import type { MatrixQuery } from '../../gql/graphql';
import { withQuery } from '../../lib/text';
import { Button } from '../../ui/Button';
import { Input, Select } from '../../ui/fields';
import { Empty, ListWarnings, Loaded } from '../../ui/states';
import { useMappedTeams } from '../policy/mappedTeams';
import { isReveal, UnlistedRoutes } from './indirect';
import { useQuestion } from './question';
import { useTeamNames } from './QuestionForm';

const Cells = graphql(`
  query Matrix($questions: [JSON!]!) {
    check(questions: $questions) {
      allowed
      reason
      requestable
      error
      matched {
        deny
      }
      indirect {
        how
      }
    }
  }
`);

const MARKS = {
  Allowed: ['good', Check],
  Indirectly: ['warn', TriangleAlert],
  Denied: ['bad', Ban],
  'May ask': ['info', Clock],
  'No access': ['plain', Minus],
} as const;

function outcome({ allowed, matched, requestable, indirect }: MatrixQuery['check'][number]): keyof typeof MARKS {
  if (allowed) return 'Allowed';
  if (indirect.length > 0) return 'Indirectly';
  if (matched.some(({ deny }) => deny)) return 'Denied';
  return requestable.length > 0 ? 'May ask' : 'No access';
}

/** One side of the matrix: the names in view, and the controls that choose them. */
function useAxis(label: string, names: string[], size: number) {
  const [filter, setFilter] = useState('');
  const [wanted, setStart] = useState(0);
  const kept = names.filter((name) => name.includes(filter.trim()));
  const start = wanted < kept.length ? wanted : 0;
  const shown = kept.slice(start, start + size);
  const input = <Input label={label} placeholder="Filter" value={filter} onChange={setFilter} />;
  const pager = kept.length > size && (
    <span className="row">
      <Button
        icon={ChevronLeft}
        aria-label={`Previous ${label.toLowerCase()}`}
        disabled={start === 0}
        onClick={() => setStart(start - size)}
      />
      {label} {start + 1}–{start + shown.length} of {kept.length.toLocaleString('en')}
      <Button
        icon={ChevronRight}
        aria-label={`Next ${label.toLowerCase()}`}
        disabled={start + size >= kept.length}
        onClick={() => setStart(start + size)}
      />
    </span>
  );
  return { shown, input, pager };
}

function Grid({
  action,
  cluster,
  teams,
  namespaces,
}: {
  action: string;
  cluster: string;
  teams: string[];
  namespaces: string[];
}) {
  const questions = teams.flatMap((team) =>
    namespaces.map((namespace) => ({ as: `team:${team}`, ...inCluster(action, { cluster, namespace }) })),
  );
  const cell = (team: string, namespace: string, decision: MatrixQuery['check'][number]) => {
    const word = outcome(decision);
    const [tone, Icon] = MARKS[word];
    const why = [decision.reason, ...decision.indirect.map(({ how }) => `but ${how}`)].join('\n');
    const href = withQuery('/subjects', { as: `team:${team}`, action, cluster, namespace });
    return (
      <Link
        href={href}
        className={`mark ${tone}`}
        title={decision.error ?? why}
        aria-label={`${team} in ${namespace}: ${word}`}
      >
        <Icon />
      </Link>
    );
  };
  return (
    <Loaded from={useGraph(Cells, { questions })}>
      {({ check }) => (
        <div className="card matrix">
          <table aria-label="Teams against namespaces">
            <thead>
              <tr>
                <th scope="col">Team</th>
                {namespaces.map((namespace) => (
                  <th key={namespace} scope="col">
                    {namespace}
                  </th>
                ))}
              </tr>
            </thead>
            <tbody>
              {teams.map((team, row) => (
                <tr key={team}>
                  <th scope="row">{team}</th>
                  {namespaces.map((namespace, column) => {
                    const decision = check[row * namespaces.length + column];
                    return <td key={namespace}>{decision && cell(team, namespace, decision)}</td>;
                  })}
                </tr>
              ))}
            </tbody>
          </table>
        </div>
      )}
    </Loaded>
  );
}

export function Matrix() {
  const { fields, update, actions, clusters, on } = useQuestion();
  const { cluster } = fields;
  const action = on === 'namespaced' ? fields.action : 'k8s/pods/read';
  const teamList = useTeamNames();
  const namespaceList = useNamespaces(cluster);
  const mapped = useMappedTeams();
  const teamNames = [...new Set([...(teamList.data ?? []), ...mapped.byName.keys()])].sort();
  const teams = useAxis('Teams', teamNames, 25);
  const namespaces = useAxis('Namespaces', namespaceList.data ?? [], 12);
  const offered = actions.filter((listed) => listed.on === 'namespaced').map(({ name }) => name);
  const legend = Object.entries(MARKS).filter(([word]) => word !== 'Indirectly' || isReveal(action));
  const grid = () =>
    teams.shown.length > 0 && namespaces.shown.length > 0 ? (
      <Grid action={action} cluster={cluster} teams={teams.shown} namespaces={namespaces.shown} />
    ) : (
      <Empty title={`No ${teams.shown.length > 0 ? 'namespace' : 'team'} matches`} />
    );
  return (
    <>
      <div className="fields">
        <Select label="Action" options={offered} value={action} onChange={(value) => update({ action: value })} />
        <Select label="Cluster" options={clusters} value={cluster} onChange={(value) => update({ cluster: value })} />
        {teams.input}
        {namespaces.input}
      </div>
      {teamList.data && <ListWarnings warnings={mapped.gaps} />}
      <Loaded from={teamList}>
        {() =>
          cluster ? <Loaded from={namespaceList}>{grid}</Loaded> : <Empty title="There is no cluster to ask about" />
        }
      </Loaded>
      <div className="stack">
        <div className="row legend">
          {legend.map(([word, [tone, Icon]]) => (
            <span key={word} className="row">
              <span className={`mark ${tone}`}>
                <Icon />
              </span>
              {word}
            </span>
          ))}
          {teams.pager}
          {namespaces.pager}
        </div>
        <p className="muted">
          A cell shows what membership of that team alone gives. A member’s other teams can add to it, or deny it.
          {isReveal(action) && ' They can also give an indirect route around this team’s deny.'}
        </p>
        <UnlistedRoutes question={{ action }} />
      </div>
    </>
  );
}

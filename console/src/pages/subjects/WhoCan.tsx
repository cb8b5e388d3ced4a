import { useState } from 'react';
import { Link } from 'wouter';
import { useGraph } from '../../api/cache';
import { graphql } from '../../gql';
import type { WhoCanQuery } from '../../gql/graphql';
import { shortName, withQuery } from '../../lib/text';
import { Badge, Chips } from '../../ui/Badge';
import { Input } from '../../ui/fields';
import { Empty, Loaded } from '../../ui/states';
import { Table, type Column } from '../../ui/Table';
import { useQuestion } from './question';
import { QuestionForm, Unasked } from './QuestionForm';

const Holders = graphql(`
  query WhoCan($question: JSON!, $at: DateTime) {
    whoCan(question: $question, at: $at) {
      principal
      allowed
      matched {
        binding
        through
      }
    }
  }
`);

type Holder = WhoCanQuery['whoCan'][number];

const outcome = (row: Holder) => (row.allowed ? 'Allowed' : 'Overridden');
const bindings = (row: Holder) => row.matched.map(({ binding }) => shortName(binding));
const subjects = (row: Holder) => [...new Set(row.matched.map(({ through }) => through))];

export function WhoCan() {
  const asking = useQuestion();
  const [at, setAt] = useState('');
  const { question, fields } = asking;
  const answer = useGraph(Holders, question && { question, at: at ? new Date(at).toISOString() : null });
  const columns: Column<Holder>[] = [
    {
      name: 'Principal',
      text: (row) => row.principal,
      // The explanation is of one principal, today.
      cell: ({ principal }) =>
        at || principal.includes('*') ? (
          principal
        ) : (
          <Link href={withQuery('/subjects', { ...fields, as: principal })}>{principal}</Link>
        ),
    },
    {
      name: 'Outcome',
      width: '9rem',
      text: outcome,
      cell: (row) => <Badge tone={row.allowed ? 'good' : 'bad'}>{outcome(row)}</Badge>,
    },
    {
      name: 'Bindings',
      text: (row) => bindings(row).join(' '),
      cell: (row) => <Chips items={bindings(row)} most={4} />,
    },
    { name: 'Through', text: (row) => subjects(row).join(', ') },
  ];
  return (
    <>
      <div className="stack">
        <QuestionForm asking={asking} />
        <div className="fields compact">
          <Input
            label="As it was at"
            hint="Empty means the present."
            type="datetime-local"
            max="9999-12-31T23:59"
            value={at}
            onChange={setAt}
          />
        </div>
      </div>
      {question ? (
        <Loaded from={answer}>
          {({ whoCan }) => (
            <Table
              label="Holders"
              rows={whoCan}
              columns={columns}
              rowKey={(row) => row.principal}
              empty={<Empty title="Nobody can do this" />}
            />
          )}
        </Loaded>
      ) : (
        <Unasked asking={asking} />
      )}
    </>
  );
}

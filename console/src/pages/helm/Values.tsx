import { Eye } from 'lucide-react';
import { useState } from 'react';
import { useOnDemand } from '../../api/cache';
import { inCluster, useDecisions } from '../../api/decisions';
import type { ReleaseRowFragment } from '../../gql/graphql';
import { Button, Guarded } from '../../ui/Button';
import { YamlFile } from '../../ui/Code';
import { Select, type Option } from '../../ui/fields';
import { Section } from '../../ui/Page';
import { ErrorNotice } from '../../ui/states';
import { installedOf, ReadValues } from './history';
import type { Release } from './release';

/** The values of one revision, which are read only when asked for. At first it offers those that are installed. */
export function Values({ release, revisions }: { release: Release; revisions: ReleaseRowFragment[] }) {
  const read = useOnDemand(ReadValues);
  const may = useDecisions({ read: inCluster('helm/releases/readValues', release) });
  const [chosen, setChosen] = useState<number>();
  const revision = chosen ?? installedOf(revisions)?.revision;
  if (revision === undefined) return null;

  const isCurrent = read.variables?.revision === revision;
  const text = may.read?.allowed && isCurrent ? read.data?.helmValues : undefined;
  const toggle =
    text === undefined ? (
      <Guarded
        decision={may.read}
        icon={Eye}
        busy={read.isPending}
        onClick={() => read.mutate({ ...release, revision })}
      >
        Show values
      </Guarded>
    ) : (
      <Button onClick={() => read.reset()}>Hide values</Button>
    );
  return (
    <Section title="Values" lead="They can hold secrets, so each look is recorded in the audit log." actions={toggle}>
      <div className="fields compact">
        <Select
          label="Of revision"
          options={revisions.map((one): Option => [String(one.revision), `${one.revision} (${one.status})`])}
          value={String(revision)}
          onChange={(value) => setChosen(Number(value))}
        />
      </div>
      {isCurrent && <ErrorNotice error={read.error} />}
      {text !== undefined && <YamlFile name={`${release.name}-revision-${revision}-values.yaml`} text={text} />}
    </Section>
  );
}

import { useState } from 'react';
import { Link } from 'wouter';
import { useNamespaces } from '../../api/places';
import { useSettled } from '../../lib/hooks';
import { Yaml } from '../../ui/Code';
import { Input } from '../../ui/fields';
import { Notice } from '../../ui/states';
import { ChartDialog } from './ChartDialog';
import { ChartFields, type ChartSource } from './ChartFields';
import { useRevisionsOf } from './history';
import { releaseHref, useMayChange } from './release';

interface Props {
  cluster: string;
  namespace: string;
  onClose: () => void;
}

/** Installs a chart. A failed install leaves a release that holds the name, so another try is an upgrade of that. */
export function InstallDialog({ cluster, namespace, onClose }: Props) {
  const [release, setRelease] = useState({ cluster, namespace, name: '' });
  const [source, setSource] = useState<ChartSource>({ repository: '', name: '', version: '' });
  const [values, setValues] = useState('');
  const namespaces = useNamespaces(cluster).data;

  const asked = useSettled(release, 300);
  const revisions = useRevisionsOf(asked);
  const existing = asked === release ? revisions : undefined;
  const hasOnlyFailed = existing?.every(({ status }) => status === 'failed') ?? false;
  const isTaken = existing !== undefined && !hasOnlyFailed;
  const decision = useMayChange(hasOnlyFailed ? 'upgrade' : 'install', asked);
  const refusal =
    asked.namespace && asked.name && decision?.allowed === false ? (decision.error ?? decision.reason) : null;

  const page = <Link href={releaseHref(release)}>its page</Link>;
  return (
    <ChartDialog
      title={`Install a chart in ${cluster}`}
      order={{ verb: hasOnlyFailed ? 'Upgrade' : 'Install', release, source, values }}
      isBlocked={Boolean(refusal) || isTaken || !release.name || !release.namespace}
      onClose={onClose}
    >
      <div className="fields">
        <Input
          label="Release name"
          required
          value={release.name}
          onChange={(name) => setRelease({ ...release, name })}
        />
        <Input
          label="Namespace"
          required
          suggestions={namespaces}
          value={release.namespace}
          onChange={(typed) => setRelease({ ...release, namespace: typed })}
        />
      </div>
      {refusal && <Notice tone="bad">{refusal}</Notice>}
      {hasOnlyFailed && (
        <Notice tone="warn">
          A failed install has left the release {release.name} in {release.namespace}. Upgrade tries again with this
          chart and these values. To give up, uninstall it on {page}.
        </Notice>
      )}
      {isTaken && (
        <Notice tone="warn">
          There is already a release {release.name} in {release.namespace}. Choose another name, or upgrade or uninstall
          it on {page}.
        </Notice>
      )}
      <ChartFields source={source} onChange={setSource} />
      <div className="field">
        <span className="label">Values</span>
        <Yaml label="Values" value={values} onChange={setValues} />
      </div>
    </ChartDialog>
  );
}

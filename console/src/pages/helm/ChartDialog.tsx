// Installing or upgrading a release.

import { useMutation } from '@tanstack/react-query';
import { useState } from 'react';
import { request } from '../../api/client';
import { useNamespaces } from '../../api/places';
import { graphql } from '../../gql';
import { toBase64 } from '../../lib/files';
import { useSettled } from '../../lib/hooks';
import { Button } from '../../ui/Button';
import { Yaml, YamlFile } from '../../ui/Code';
import { FormDialog } from '../../ui/Dialog';
import { Checkbox, FileInput, Input, Select } from '../../ui/fields';
import { ErrorNotice, Notice } from '../../ui/states';
import { JobDialog } from './Job';
import { useMayChange, type Release } from './release';
import { useRepositories } from './Repositories';

const Install = graphql(`
  mutation HelmInstall($release: ReleaseInput!, $chart: ChartInput!, $values: String) {
    job: helmInstall(release: $release, chart: $chart, values: $values) {
      id
      error
      manifest
    }
  }
`);

const Upgrade = graphql(`
  mutation HelmUpgrade($release: ReleaseInput!, $chart: ChartInput!, $values: String) {
    job: helmUpgrade(release: $release, chart: $chart, values: $values) {
      id
      error
      manifest
    }
  }
`);

interface Source {
  /** Empty for an upload. */
  repository: string;
  name: string;
  version: string;
  file?: File;
}

function ChartFields({ source, onChange }: { source: Source; onChange: (source: Source) => void }) {
  const repositories = useRepositories().data?.helmRepositories.map(({ name }) => name) ?? [];
  const bind = (field: 'repository' | 'name' | 'version') => ({
    value: source[field],
    onChange: (value: string) => onChange({ ...source, [field]: value }),
  });
  return (
    <div className="fields">
      <Select label="Source" options={[['', 'Upload'], ...repositories]} {...bind('repository')} />
      {source.repository ? (
        <>
          <Input label="Chart" required {...bind('name')} />
          <Input label="Version" placeholder="Latest" {...bind('version')} />
        </>
      ) : (
        <FileInput
          label="Packaged chart"
          hint={source.file ? `${source.file.name} will be uploaded.` : 'A .tgz, as helm package makes it.'}
          accept=".tgz,.gz"
          onChange={(file) => onChange({ ...source, file })}
        />
      )}
    </div>
  );
}

interface Props {
  verb: 'install' | 'upgrade';
  release: Release;
  chartName?: string;
  onClose: () => void;
}

export function ChartDialog({ verb, release: given, chartName = '', onClose }: Props) {
  const [release, setRelease] = useState(given);
  const [source, setSource] = useState<Source>({ repository: '', name: chartName, version: '' });
  const [values, setValues] = useState('');
  const [wait, setWait] = useState(false);
  const namespaces = useNamespaces(release.cluster).data;
  const asked = useSettled(release, 300);
  const decision = useMayChange(verb, asked);
  const refusal =
    asked.namespace && asked.name && decision?.allowed === false ? (decision.error ?? decision.reason) : null;

  const run = async (dryRun: boolean) => {
    const { repository, name, version, file } = source;
    const chart = repository
      ? { repository, name, version: version || null }
      : { archive: file && (await toBase64(file)) };
    const variables = { release: { ...release, dryRun, wait }, chart, values: values.trim() ? values : null };
    return (await request(verb === 'install' ? Install : Upgrade, variables)).job;
  };
  const start = useMutation({ mutationFn: () => run(false) });
  const inputs = [release, source, values];
  const preview = useMutation({ mutationFn: async () => ({ inputs, ...(await run(true)) }) });
  // A preview of something else than what would be installed is worse than none.
  const previewed = preview.data?.inputs.every((input, index) => input === inputs[index]) ? preview.data : undefined;

  const word = verb === 'install' ? 'Install' : 'Upgrade';
  if (start.data)
    return (
      <JobDialog id={start.data.id} title={`${word} ${release.name}`} onClose={onClose} onBack={() => start.reset()} />
    );
  const isBlocked =
    Boolean(refusal) || !release.name || !release.namespace || !(source.repository ? source.name : source.file);
  return (
    <FormDialog
      wide
      title={verb === 'install' ? `Install a chart in ${release.cluster}` : `Upgrade ${release.name}`}
      verb={word}
      disabled={isBlocked}
      progress={start}
      onSubmit={() => start.mutate()}
      onClose={onClose}
    >
      {verb === 'install' && (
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
            onChange={(namespace) => setRelease({ ...release, namespace })}
          />
        </div>
      )}
      {refusal && <Notice tone="bad">{refusal}</Notice>}
      <ChartFields source={source} onChange={setSource} />
      <div className="field">
        <span className="label">Values</span>
        <Yaml label="Values" value={values} onChange={setValues} />
        {verb === 'upgrade' && (
          <small>Left empty, the release keeps its values. Anything written here replaces all of them.</small>
        )}
      </div>
      <div className="section-header">
        <Checkbox label="Wait until its workloads are ready" checked={wait} onChange={setWait} />
        <Button disabled={isBlocked} busy={preview.isPending} onClick={() => preview.mutate()}>
          Preview
        </Button>
      </div>
      <ErrorNotice error={preview.error} />
      {previewed?.error && <Notice tone="bad">{previewed.error}</Notice>}
      {previewed?.manifest && <YamlFile name="manifest.yaml" text={previewed.manifest} />}
    </FormDialog>
  );
}

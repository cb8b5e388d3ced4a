// Choosing a chart: from a repository, or by uploading it.

import type { ChartInput, ReleaseRowFragment } from '../../gql/graphql';
import { toBase64 } from '../../lib/files';
import { FileInput, Input, Select } from '../../ui/fields';
import { Notice } from '../../ui/states';
import { useRepositories } from './Repositories';

export interface ChartSource {
  /** Empty for an upload. */
  repository: string;
  name: string;
  /** Empty for the newest. */
  version: string;
  file?: File;
}

export const isChosen = ({ repository, name, file }: ChartSource) => Boolean(repository ? name : file);

export async function toChartInput({ repository, name, version, file }: ChartSource): Promise<ChartInput> {
  if (repository) return { repository, name, version: version || null };
  return { archive: file && (await toBase64(file)) };
}

interface Props {
  source: ChartSource;
  /** For an upgrade, the revision that it builds on. */
  installed?: ReleaseRowFragment;
  onChange: (source: ChartSource) => void;
}

export function ChartFields({ source, installed, onChange }: Props) {
  const repositories = useRepositories().data?.helmRepositories.map(({ name }) => name) ?? [];
  const bind = (field: 'repository' | 'name' | 'version') => ({
    value: source[field],
    onChange: (value: string) => onChange({ ...source, [field]: value }),
  });
  const isAnother = installed && (source.name !== installed.chart || source.version !== installed.chartVersion);
  return (
    <>
      {installed && (
        <p>
          Revision {installed.revision} has the chart{' '}
          <strong>
            {installed.chart} {installed.chartVersion}
          </strong>
          . Helm does not record where that came from, so choose its repository or upload it.
        </p>
      )}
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
      {source.repository && isAnother && (
        <Notice tone="warn">
          This moves the release from {installed.chart} {installed.chartVersion} to {source.name}{' '}
          {source.version || 'at its latest version'}.
        </Notice>
      )}
    </>
  );
}

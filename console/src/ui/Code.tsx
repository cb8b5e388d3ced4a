// Text for machines: commands to copy, and YAML to read or edit.

import { Copy, Download } from 'lucide-react';
import { lazy, Suspense } from 'react';
import { toast } from 'sonner';
import { download } from '../lib/files';
import { Button } from './Button';
import type { EditorProps } from './Editor';
import { Loading } from './states';

const Editor = lazy(() => import('./Editor'));

function copy(text: string) {
  navigator.clipboard.writeText(text).then(
    () => toast('Copied'),
    () => toast.error('The browser did not allow copying'),
  );
}

export function Command({ children }: { children: string }) {
  return (
    <div className="command">
      <code>{children}</code>
      <Button tone="quiet" icon={Copy} aria-label={`Copy ${children}`} onClick={() => copy(children)} />
    </div>
  );
}

export function Yaml(props: EditorProps) {
  return (
    <Suspense fallback={<Loading />}>
      <Editor {...props} />
    </Suspense>
  );
}

export function YamlFile({ name, text }: { name: string; text: string }) {
  return (
    <div className="file">
      <div className="file-header">
        <code>{name}</code>
        <Button tone="quiet" icon={Copy} onClick={() => copy(text)}>
          Copy
        </Button>
        <Button tone="quiet" icon={Download} onClick={() => download(name, text)}>
          Download
        </Button>
      </div>
      <Yaml label={name} value={text} />
    </div>
  );
}

// Types every `graphql(...)` document in src/ against the server's schema, and fails on one that does not fit.
// This is graphql-codegen's client preset without its CLI, which needs a newer Node.js than the build does.
import { mkdir, readdir, readFile, writeFile } from 'node:fs/promises';
import { codegen } from '@graphql-codegen/core';
import { preset } from '@graphql-codegen/client-preset';
import { gqlPluckFromCodeString } from '@graphql-tools/graphql-tag-pluck';
import { buildASTSchema, parse } from 'graphql';

const schema = parse(await readFile('../docs/schema.graphql', 'utf8'));

const documents = [];
for (const name of (await readdir('src', { recursive: true })).sort()) {
  if (!/\.tsx?$/.test(name) || name.startsWith('gql')) continue;
  const location = `src/${name}`;
  // A document's text is its key, so its indentation has to stay.
  const found = await gqlPluckFromCodeString(location, await readFile(location, 'utf8'), { skipIndent: true });
  documents.push(...found.map(({ body }) => ({ location, rawSDL: body, document: parse(body) })));
}

const files = await preset.buildGeneratesSection({
  baseOutputDir: 'src/gql/',
  schema,
  schemaAst: buildASTSchema(schema),
  documents,
  presetConfig: { fragmentMasking: false },
  config: {
    documentMode: 'string',
    enumsAsTypes: true,
    useTypeImports: true,
    skipTypename: true,
    defaultScalarType: 'string',
    scalars: { JSON: 'unknown' },
  },
  plugins: [],
  pluginMap: {},
});

await mkdir('src/gql', { recursive: true });
for (const file of files) await writeFile(file.filename, await codegen(file));

import { sentence } from '../../lib/text';

interface Props {
  /** A path, such as `/acme/payments`. */
  scope: string;
  /** What narrows it further, in the server's words. */
  within: readonly string[];
}

/** Where a right holds. A bare `/` is never shown, since with a constraint it would claim far too much. */
export function Where({ scope, within }: Props) {
  const isRoot = scope === '/';
  if (within.length === 0) return isRoot ? 'Everywhere' : <code>{scope}</code>;
  return (
    <>
      {isRoot ? 'Any path' : <code>{scope}</code>}, with {within.length === 1 ? 'this limit' : 'these limits'}:
      <ul>
        {within.map((limit, index) => (
          <li key={index}>{sentence(limit)}</li>
        ))}
      </ul>
    </>
  );
}

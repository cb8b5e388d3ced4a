// Serving one watch.
import type { Collection, Listener } from './collection.ts';
import type { Exchange } from './http.ts';
import { ApiError, NotSimulated, type Selector } from './objects.ts';

const DEFAULT_SECONDS = 1800;
const BOOKMARK_INTERVAL = 60_000;

/** An object that is edited out of the selection is not reported as deleted, as a real API server would report it. */
export function watch({ response, query }: Exchange, collection: Collection, isSelected: Selector, type: object): void {
  if (query.has('sendInitialEvents')) throw new NotSimulated('sendInitialEvents');
  response.writeHead(200, { 'content-type': 'application/json' });
  // Over HTTP/1.1, the headers would otherwise wait for the first event.
  response.write('');

  const send = (event: { type: string; object: object }) => response.write(`${JSON.stringify(event)}\n`);
  const listener: Listener = (change) => {
    if (isSelected(change.object)) send(change);
  };
  const sendBookmark = () => {
    if (query.get('allowWatchBookmarks') !== 'true') return;
    send({ type: 'BOOKMARK', object: { ...type, metadata: { resourceVersion: String(collection.version) } } });
  };

  const from = Number(query.get('resourceVersion'));
  if (from === 0) {
    for (const object of collection.all()) listener({ type: 'ADDED', object });
  } else {
    const missed = collection.changesAfter(from);
    if (!missed) {
      send({ type: 'ERROR', object: new ApiError(410, 'Expired', 'too old resource version').toStatus() });
      response.end();
      return;
    }
    missed.forEach(listener);
  }

  const stop = () => {
    collection.listeners.delete(listener);
    clearInterval(bookmarks);
    clearTimeout(ending);
  };
  const end = () => {
    stop();
    sendBookmark();
    response.end();
  };
  const bookmarks = setInterval(sendBookmark, BOOKMARK_INTERVAL);
  const ending = setTimeout(end, 1000 * Number(query.get('timeoutSeconds') ?? DEFAULT_SECONDS));
  collection.listeners.add(listener);
  response.on('close', stop);
}

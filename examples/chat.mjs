// A stand-in for a chat service's webhook, on loopback. It writes its URL to chat.url, and each message to chat.log.
import { appendFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';

const server = createServer(async (request, response) => {
  appendFileSync('chat.log', `${request.url} ${await text(request)}\n`);
  response.end('ok');
});
server.listen(0, '127.0.0.1', () => writeFileSync('chat.url', `http://127.0.0.1:${server.address().port}\n`));

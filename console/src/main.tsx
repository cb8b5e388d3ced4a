import { QueryClientProvider } from '@tanstack/react-query';
import { StrictMode } from 'react';
import { createRoot } from 'react-dom/client';
import { cache } from './api/cache';
import { arrive } from './api/session';
import { App } from './shell/App';
import { Boundary } from './shell/Boundary';
import { guardDoubleClicks } from './shell/doubleClicks';
import { applySavedTheme } from './shell/theme';
import './styles/index.css';

applySavedTheme();
guardDoubleClicks();
// A sign-in link pasted into a tab that already shows the console changes only the fragment.
addEventListener('hashchange', () => {
  if (location.hash.startsWith('#token=')) location.reload();
});

void arrive().then((linkError) => {
  createRoot(document.getElementById('root') as HTMLElement).render(
    <StrictMode>
      <QueryClientProvider client={cache}>
        <Boundary>
          <App linkError={linkError} />
        </Boundary>
      </QueryClientProvider>
    </StrictMode>,
  );
});

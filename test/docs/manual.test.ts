import { spawnSync } from 'node:child_process';
import { existsSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { codeBlocks, PAGES, read, ROOT, scratchFolder } from './pages';

const folder = scratchFolder();

test('the TypeScript in the manual type-checks against the built package', () => {
  // The recipes are excerpts of examples, which are checked whole.
  const files = PAGES.filter((page) => page !== 'docs/recipes.md').flatMap((page) =>
    codeBlocks(page, 'ts').map((code, i) => [`${basename(page, '.md')}-${i + 1}.mts`, code]),
  );
  expect(files.length).toBeGreaterThan(5);
  for (const [file, code] of files) writeFileSync(join(folder, file), code);
  writeFileSync(
    join(folder, 'given.d.ts'),
    `declare const locks: import('redis-baton').Locks;\ndeclare const redis: import('ioredis').Redis;\n`,
  );
  const compilerOptions = {
    noEmit: true,
    declaration: false,
    noUnusedLocals: false,
    noUnusedParameters: false,
    rootDir: ROOT,
  };
  writeFileSync(
    join(folder, 'tsconfig.json'),
    JSON.stringify({ extends: join(ROOT, 'tsconfig.json'), compilerOptions, include: ['*'] }),
  );

  const { status, stdout } = spawnSync('npx', ['tsc', '-p', folder], { cwd: ROOT, encoding: 'utf8' });
  expect({ status, stdout }).toEqual({ status: 0, stdout: '' });
});

test('every link in the manual leads to a file and a heading that exist', () => {
  const anchorsOf = (page) =>
    [...read(page).matchAll(/^#+ (.*)$/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const links = PAGES.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g)].map(([, path, anchor]) => ({
      page,
      target: path ? join(dirname(page), path) : page,
      anchor,
    })),
  );
  expect(links.length).toBeGreaterThan(20);
  const broken = links.filter(
    ({ target, anchor }) =>
      !existsSync(join(ROOT, target)) || (anchor && !anchorsOf(target).includes(anchor)),
  );
  expect(broken).toEqual([]);
});

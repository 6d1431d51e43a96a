import { collect, failureOf, namesIn, nothing, times } from '../tools';

const FAMILIES = {
  braces: ['a', '{a}', 'a{b', 'a}b', 'a{}b', '{}', '}{', 'x{t}y', '{a}{b}', '{{a}}', 'a{}b}'],
  'the endings of helper keys': [
    'a',
    'a:queue',
    'a:state',
    'a:leases',
    'token',
    'x~baton:token',
    '~baton',
    'a:b:c',
  ],
  'glob characters': ['*', '?', '[a]', 'a', '\\', '\\*', '[', 'a*'],
  'blanks and control characters': [' ', 'a b', 'a\nb', 'a\r\nb', '\t', 'a\0b', 'a\0c', '\x1b[2J', '\x7f'],
  'quotes and code': ['"', "'", '\\u0041', 'A', '%s%d', '%', '$&', ']]', '");return 1--', 'a,b', 'a/b'],
  'words that mean something to JavaScript or Lua': [
    '__proto__',
    'constructor',
    'null',
    'nil',
    'false',
    '0',
    '-0',
    '00',
    '1e3',
    '1000',
  ],
  Unicode: ['商品', '🔒', '\u00e9', 'e\u0301', '\u2028', '\ufffd', '\ufeff', 'ß', 'SS', 'ss'],
  'the greatest length': ['x'.repeat(1024), `${'x'.repeat(1023)}y`, '🔒'.repeat(256)],
};

const escapeGlob = (name) => name.replace(/[\\*?[\]]/g, '\\$&');

export function oddNames({ it }) {
  for (const [family, names] of Object.entries(FAMILIES)) {
    it(`${family}: each is a lock of its own, which queues, lists and hands over`, async ({
      locks,
      rival,
      queued,
    }) => {
      const holds = await times(names.length, (i) => locks.getLock(names[i]).tryAcquire());
      const waiters = [];
      for (const name of names)
        waiters.push(await queued(() => rival.getLock(name).withLock(({ tokens }) => Object.keys(tokens))));
      expect(await namesIn(locks.list())).toEqual(names.toSorted());
      for (const [i, name] of names.entries()) {
        expect(await collect(locks.list(escapeGlob(name)))).toMatchObject([
          { name, holders: [{ name }], waiters: [{ name }] },
        ]);
        expect(waiters[i].pending).toBe(true);
        await holds[i].release();
        expect(await waiters[i].result).toEqual([name]);
      }
    });
  }

  it('keep their control characters out of error messages', async ({ locks, rival }) => {
    const name = 'a\n\x1b[2J\x9b\u202e';
    await using _hold = await rival.getLock(name).acquire();
    const error = await failureOf(locks.getLock(name).withLock(nothing, { waitMs: 0 }));
    expect(error.lockName).toBe(name);
    expect(error.message).toMatch(/^[ -~]+$/);
  });
}

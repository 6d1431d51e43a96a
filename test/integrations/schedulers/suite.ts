// Holds the manual's table of schedulers against the real packages.
import { read } from '../../docs/pages';
import { assertNoLeaks, startChild, startSingle } from '../../support';

const OWNERS = { 'Its caller': 'caller', 'An earlier caller': 'ahead', 'Its maker': 'maker' };

const section = read('docs/ownership.md').split('## Where the context ends')[1].split('\n## ')[0];
const TABLE = [...section.matchAll(/^\| (.*?) +\| (.*?) +\|$/gm)]
  .slice(2)
  .map(([, name, runsAs]) => ({ name, owner: OWNERS[runsAs] }));

export const needsPostgres = (name: string) => name.startsWith('pg ');

export function schedulerSuite(isChosen: (name: string) => boolean, postgres?) {
  let redis, application;
  beforeAll(async () => {
    redis = await startSingle();
    const servers = { redis: redis.servers[0].options, postgres: postgres?.options };
    application = startChild(require.resolve('./application.mjs'), { args: [JSON.stringify(servers)] });
  });
  afterEach(() => assertNoLeaks(redis, { dataKeys: ['balance', /^bull:/] }));

  describe.each(TABLE.filter(({ name }) => isChosen(name)))('$name', ({ name, owner }) => {
    const whoseContext = async (options) => (await application.call('whoseContext', name, options)).result;
    const twoDeposits = (options) => application.call('twoDeposits', name, options);

    test('runs a job as the owner that the manual names', async () => {
      expect(await whoseContext({})).toEqual([owner]);
    });

    if (owner === 'caller') {
      test("makes a stranger's deposit wait, with no option and no warning", async () => {
        expect(await twoDeposits({})).toEqual({ result: 2, warnings: [] });
      });
      return;
    }

    test('runs a job that AsyncResource.bind has wrapped as its caller', async () => {
      expect(await whoseContext({ bind: true })).toEqual(['caller']);
    });

    if (owner === 'maker') {
      test('runs a job as nobody if it was set up inside detach', async () => {
        expect(await whoseContext({ detach: true })).toEqual([]);
      });
    }

    test('lets a stranger into a hold, and one warning names the lock and both calls', async () => {
      const { result, warnings } = await twoDeposits({});
      expect(result).toBe(1);
      expect(warnings).toMatchObject([{ code: 'REENTRY_NOT_AWAITED', lockName: 'account' }]);
      for (const word of ['"account"', 'holderDeposit', 'strangerDeposit']) {
        expect(warnings[0].message).toContain(word);
      }
    });

    test('gives no warning for a stranger that has left before the holder ends, as the manual says', async () => {
      expect(await twoDeposits({ strangerEndsFirst: true })).toEqual({ result: 1, warnings: [] });
    });

    test.each(['holderOptions', 'strangerOptions'])(
      'loses no update with reentrant: false in %s',
      async (who) => {
        for (const strangerEndsFirst of [false, true]) {
          const outcome = await twoDeposits({ [who]: { reentrant: false }, strangerEndsFirst });
          expect(outcome).toEqual({ result: 2, warnings: [] });
        }
      },
    );
  });
}

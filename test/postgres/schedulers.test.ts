import { needsPostgres, schedulerSuite } from '../integrations/schedulers/suite';
import { usePostgres } from './server';

schedulerSuite(needsPostgres, usePostgres());

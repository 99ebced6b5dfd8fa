UPDATE accounts SET balance = 11 WHERE id = 1;
UPDATE accounts SET id = 5, state = 'closed' WHERE id = 2;
DELETE FROM visits WHERE id = 1;

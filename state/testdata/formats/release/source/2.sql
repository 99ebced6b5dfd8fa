UPDATE accounts SET balance = 20 WHERE id = 2;

UPDATE accounts SET name = 'Cyd' WHERE id = 3;

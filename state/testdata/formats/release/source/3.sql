INSERT INTO accounts (id, name, state, balance) VALUES (4, 'Di', 'open', 4);
INSERT INTO visits VALUES (2, 'cart');

-- Loads, indexes, joins and sorts a few tables in memory.
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, city TEXT);
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INTEGER, item TEXT, price REAL);
INSERT INTO customers
    SELECT value, printf('customer %x', value * 7919), 'city ' || (value % 500)
    FROM generate_series(1, 30000);
INSERT INTO orders
    SELECT value, value * 31 % 30000 + 1, upper(hex(value * 104729)) || '-' || value, value % 977
    FROM generate_series(1, 250000);
CREATE INDEX by_item ON orders (item);
CREATE INDEX by_customer ON orders (customer);
SELECT city, count(*), length(group_concat(lower(item)))
    FROM orders JOIN customers ON customers.id = customer GROUP BY city ORDER BY 2 DESC LIMIT 3;
SELECT count(DISTINCT replace(substr(item, 3), '3', 'x')) FROM orders;
SELECT sum(length(json_object('item', item, 'price', price))) FROM orders;
UPDATE orders SET item = trim(item || ' sold') WHERE id % 3 = 0;

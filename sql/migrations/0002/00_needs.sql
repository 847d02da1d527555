-- Release 0.1.0 works on the result, so its instances can be replaced one at a time.
-- needs: 1
select;

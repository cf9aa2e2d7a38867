-- A lending library, for test_translate_routines.py. Each routine is run on Babelfish and on the translated copy.
-- A line "-- FORM: ..." says how; the words in parentheses or braces are the kinds of seeded value that it gets.
CREATE TYPE Title FROM NVARCHAR(8)
CREATE TYPE IdList AS TABLE (Id INT NOT NULL, Note VARCHAR(5))
GO
CREATE SCHEMA Desk
GO
CREATE TABLE Book (Id INT PRIMARY KEY, Name dbo.Title, Shelf CHAR(3), Copies SMALLINT NOT NULL CHECK (Copies >= 0),
                   Price MONEY, Revision INT NOT NULL DEFAULT 0)
CREATE TABLE Desk.Loan (Id INT IDENTITY(10, 5) PRIMARY KEY, BookId INT NOT NULL REFERENCES Book ON DELETE CASCADE,
                        Reader VARCHAR(6), Days TINYINT DEFAULT 14, Due DATE)
CREATE TABLE Journal (What VARCHAR(40), Number INT)
CREATE TABLE Tally (Name VARCHAR(6) PRIMARY KEY, Total INT NOT NULL, Edits INT NOT NULL DEFAULT 0)
INSERT Book (Id, Name, Shelf, Copies, Price) VALUES (1, 'Emma', 'a', 3, 7.5), (2, 'emma ', 'A', 0, 12.25),
  (3, N'Über', 'b2', 1, NULL), (4, NULL, NULL, 9, 0.99), (5, 'Kim', 'b2', 2, 100)
INSERT Desk.Loan (BookId, Reader, Due) VALUES (1, 'ann', '2020-02-28'), (1, 'Bob', NULL), (3, 'ANN ', '2021-12-31')
GO
CREATE VIEW OnShelf AS SELECT Id, Name, Shelf FROM Book WHERE Copies > 0
GO
-- scalar: Grade(number)
CREATE FUNCTION Grade(@n TINYINT) RETURNS VARCHAR(3) AS BEGIN
  DECLARE @word VARCHAR(9) = 'nothing at all'
  IF @n > 5 SET @word = 'high' ELSE IF @n IS NOT NULL SET @word = 'lo'
  RETURN @word
END
GO
-- scalar: Framed(word, word)
CREATE FUNCTION Framed(@cut VARCHAR(2), @padded CHAR(4)) RETURNS NVARCHAR(MAX) AS BEGIN
  DECLARE @title dbo.Title = @padded + @padded + @cut
  RETURN '[' + @cut + '][' + @padded + '][' + @title + ']' + CASE WHEN @cut = @padded THEN '=' ELSE '' END
END
GO
-- scalar: OddSum(number)
CREATE FUNCTION OddSum(@last INT) RETURNS INT AS BEGIN
  DECLARE @i INT = 0, @sum INT = 0
  WHILE @i < @last BEGIN
    SET @i += 1
    IF @i % 2 = 0 CONTINUE
    IF @sum > 10 BREAK
    SELECT @sum = @sum + @i
  END
  RETURN @sum
END
GO
-- scalar: Arrangements(number)
CREATE FUNCTION Arrangements(@n INT) RETURNS BIGINT AS BEGIN
  IF ISNULL(@n, 0) <= 1 RETURN 1
  RETURN @n * dbo.Arrangements(@n - 1)
END
GO
-- scalar: Fine(amount, number)
CREATE FUNCTION Fine(@rate DECIMAL(5, 1), @days INT = 3) RETURNS DECIMAL(9, 2) AS BEGIN
  DECLARE @whole INT = @rate
  RETURN @rate * @days / 7 + @whole
END
GO
-- scalar: LastName(word)
CREATE FUNCTION LastName(@shelf VARCHAR(3)) RETURNS NVARCHAR(20) AS BEGIN
  DECLARE @name NVARCHAR(3) = 'no', @id INT
  SELECT @name = Name, @id = Id FROM Book WHERE Shelf = @shelf ORDER BY Id
  RETURN CONCAT(@@ROWCOUNT, ':', @name, ':', @id, ':', dbo.Fine(@id, DEFAULT))
END
GO
-- rows: Desk.LoansOf(word)
CREATE FUNCTION Desk.LoansOf(@reader VARCHAR(3)) RETURNS TABLE AS RETURN
  SELECT l.Id, CONCAT(b.Shelf, '.') AS Shelf, dbo.Grade(b.Copies) AS Stock
  FROM Desk.Loan l JOIN dbo.Book b ON b.Id = l.BookId WHERE Reader = @reader
GO
-- rows: Shelves(number)
CREATE FUNCTION Shelves(@least INT) RETURNS @found TABLE (Place INT IDENTITY, Shelf CHAR(3), Books INT DEFAULT 1) AS BEGIN
  INSERT @found (Shelf) SELECT Shelf FROM Book WHERE Copies >= @least ORDER BY Id
  IF @least > 6 RETURN
  UPDATE @found SET Books = Books + Place WHERE Shelf LIKE 'B%'
  DELETE @found WHERE Shelf IS NULL
  RETURN
END
GO
-- select: Borrowed(word, number)
CREATE PROCEDURE Borrowed @reader VARCHAR(6), @id INT AS BEGIN
  SET NOCOUNT ON
  IF @id = 3 RETURN
  IF @reader IS NULL SELECT Id, Id + 1, Name FROM OnShelf WHERE Id > @id ORDER BY Id DESC
  ELSE SELECT s.Id, l.Id + 1, s.Name FROM OnShelf s CROSS APPLY Desk.LoansOf(@reader) l ORDER BY l.Id, s.Id
END
GO
-- select: Named(word)
CREATE PROCEDURE Named @names VARCHAR(20) AS
  SELECT value, (SELECT COUNT(*) FROM Book WHERE Name = value) FROM STRING_SPLIT(@names + ' kim', ' ')
GO
-- select: Dearest()
CREATE PROCEDURE Dearest AS SET ROWCOUNT 2 SELECT Id, Price FROM Book ORDER BY Price DESC, Id
GO
-- select: Forwarded(word)
CREATE PROCEDURE Forwarded @reader VARCHAR(6) AS EXEC Borrowed @id = 1, @reader = @reader
GO
-- call: Restock(number, word, number)
CREATE PROCEDURE Restock @id INT, @name dbo.Title = 'new', @more INT AS BEGIN
  IF @id IS NULL OR @more IS NULL THROW 50001, 'which book, and how many?', 1
  UPDATE Book SET Copies = Copies + @more WHERE Id = @id
  IF @@ROWCOUNT = 0 INSERT Book (Id, Name, Copies) VALUES (@id, @name, @more)
END
GO
-- call: Desk.Lend(number, word, output)
CREATE PROCEDURE Desk.Lend @book INT, @reader VARCHAR(6), @loan INT OUTPUT AS BEGIN
  IF NOT EXISTS (SELECT * FROM dbo.Book WHERE Id = @book) RETURN 7
  INSERT Desk.Loan (BookId, Reader, Due) VALUES (@book, @reader, DATEADD(day, @book, CAST('2020-02-27' AS DATE)))
  SET @loan = SCOPE_IDENTITY()
END
GO
-- call: LendTwice(number, output)
CREATE PROCEDURE LendTwice @book INT, @sum INT OUTPUT AS BEGIN
  DECLARE @code INT, @first BIGINT = -1, @unchanged INT = -2
  EXEC @code = Desk.Lend @book, 'twice and more', @first OUTPUT
  EXEC Desk.Lend @loan = @unchanged, @reader = NULL, @book = @book
  EXEC Restock @id = 5, @more = 1
  SET @sum = @code * 1000 + @first + @unchanged + ISNULL(SCOPE_IDENTITY(), 0)
END
GO
CREATE PROCEDURE NoteError AS
  INSERT Journal VALUES (CONCAT('severity ', ERROR_SEVERITY(), ' state ', ERROR_STATE()), ERROR_NUMBER())
GO
-- call: Withdraw(number, number)
CREATE PROCEDURE Withdraw @id INT, @count INT AS BEGIN
  BEGIN TRY
    INSERT Journal VALUES ('kept although the rest fails', @id)
    IF 10 / @count > 5 RAISERROR('%d of %s', 15, 4, @count, 'them')
    UPDATE Book SET Copies = Copies - @count WHERE Id = @id
    BEGIN TRY
      INSERT Book (Id, Copies) VALUES (@id, 1)
    END TRY BEGIN CATCH
      IF ERROR_NUMBER() <> 2627 THROW;
    END CATCH
  END TRY BEGIN CATCH
    EXEC NoteError
    IF ERROR_NUMBER() = 50000 INSERT Journal VALUES (ERROR_MESSAGE(), 0)
  END CATCH
END
GO
-- select: Move(number, number, number)
CREATE PROCEDURE Move @from INT, @to INT, @count INT AS BEGIN
  INSERT Journal VALUES ('before the transaction', @count)
  BEGIN TRY
    BEGIN TRANSACTION
    UPDATE Book SET Copies = Copies + @count WHERE Id = @to
    IF @@ROWCOUNT = 0 BEGIN
      ROLLBACK
      SELECT -1 AS Outcome
      RETURN
    END
    UPDATE Book SET Copies = Copies - @count WHERE Id = @from
    COMMIT
  END TRY BEGIN CATCH
    DECLARE @state INT = XACT_STATE()
    IF @@TRANCOUNT > 0 ROLLBACK TRANSACTION
    INSERT Journal VALUES (CONCAT('undone in state ', @state), ERROR_NUMBER())
  END CATCH
  SELECT @@TRANCOUNT AS Outcome
END
GO
-- call: Strict(number)
CREATE PROCEDURE Strict @id INT AS BEGIN
  SET XACT_ABORT ON
  BEGIN TRAN
  BEGIN TRY
    INSERT Journal VALUES ('strict', @id)
    INSERT Book (Id, Copies) VALUES (@id + 4, 2)
  END TRY BEGIN CATCH
    IF XACT_STATE() = -1 ROLLBACK;
    THROW
  END CATCH
  COMMIT
END
GO
-- select: Known(list)
CREATE PROCEDURE Known @ids dbo.IdList READONLY AS
  SELECT i.Id, i.Note, b.Copies FROM @ids i LEFT JOIN Book b ON b.Id = i.Id WHERE i.Note <> 'ann' ORDER BY i.Id, b.Copies
GO
-- select: Overdue(word)
CREATE PROCEDURE Overdue @reader VARCHAR(6) AS BEGIN
  DECLARE @books dbo.IdList
  DELETE Desk.Loan OUTPUT deleted.BookId, 'gone' INTO @books WHERE Reader = @reader
  EXEC Known @books
END
GO
-- call: Reprice(word, amount)
CREATE PROCEDURE Reprice @reader VARCHAR(6), @price MONEY AS BEGIN
  UPDATE b SET Price = @price FROM Desk.Loan l JOIN Book b ON b.Id = l.BookId AND l.Reader = @reader
  INSERT Journal VALUES ('lent', @@ROWCOUNT)
  UPDATE b SET Price = Price + 1, Shelf = LEFT(@reader, 3) FROM Book b LEFT JOIN Desk.Loan l ON l.BookId = b.Id
  WHERE l.Id IS NULL AND LEN(@reader) < 3
  INSERT Journal VALUES ('not lent', @@ROWCOUNT)
END
GO
-- select: Purge(number)
CREATE PROCEDURE Purge @number INT AS BEGIN
  DECLARE @batch INT = 2, @rounds INT = 0
  WHILE @batch > 0 BEGIN
    BEGIN TRANSACTION Batch
    DELETE TOP (@batch) FROM Journal WHERE Number = @number
    SELECT @batch = @@ROWCOUNT, @rounds += 1
    COMMIT TRANSACTION Batch
  END
  SELECT @rounds
END
GO
-- select: Readers(number)
CREATE PROCEDURE Readers @book INT AS BEGIN
  DECLARE @all VARCHAR(MAX) = '', @one INT
  DECLARE @seen TABLE (Id INT PRIMARY KEY, Twice BIT NOT NULL DEFAULT 0)
  SELECT Id, Days INTO #loans FROM Desk.Loan WHERE BookId <= @book
  CREATE TABLE #weeks (Weeks DECIMAL(4, 1), UNIQUE (Weeks))
  INSERT #weeks SELECT DISTINCT #loans.Days / 7.0 FROM #loans
  DECLARE walk CURSOR LOCAL FOR SELECT Id FROM #loans ORDER BY Id
  OPEN walk
  FETCH NEXT FROM walk INTO @one
  WHILE @@FETCH_STATUS = 0 BEGIN
    SET @all += CAST(@one AS VARCHAR(9)) + ','
    INSERT @seen (Id) VALUES (@one)
    FETCH NEXT FROM walk INTO @one
  END
  CLOSE walk
  DEALLOCATE walk
  DROP TABLE #loans
  SELECT @all, @one, (SELECT COUNT(*) FROM @seen WHERE Twice = 0), (SELECT MAX(Weeks) FROM #weeks)
END
GO
-- select: Extend(number)
CREATE PROCEDURE Extend @id INT AS
  UPDATE Desk.Loan SET Days = Days + 1 OUTPUT inserted.Id, inserted.Days WHERE Id = @id * 5
GO
-- write: UPDATE Book SET Name = {word} WHERE Id < {number}
-- write: UPDATE Book SET Copies = Copies WHERE Id = {number}
CREATE TRIGGER Revised ON Book AFTER UPDATE AS BEGIN
  IF @@ROWCOUNT = 0 RETURN
  IF UPDATE(Name) OR UPDATE(Revision) UPDATE Book SET Revision = Revision + 1 WHERE Id IN (SELECT Id FROM inserted)
END
GO
-- write: INSERT INTO Tally (Name, Total) VALUES (CONCAT('n', {number}), 1), (CONCAT('m', {number}), 2)
-- write: UPDATE Tally SET Total = Total + {number} WHERE Total < {number}
-- write: DELETE FROM Tally WHERE Total > {number} + 5
CREATE TRIGGER Counted ON Tally FOR INSERT, UPDATE, DELETE AS BEGIN
  SET NOCOUNT ON
  IF EXISTS (SELECT * FROM inserted WHERE Total = 8) THROW 50008, 'not eight', 1
  INSERT Journal SELECT 'change', ISNULL((SELECT SUM(Total) FROM inserted), 0) - ISNULL((SELECT SUM(Total) FROM deleted), 0)
  UPDATE t SET Edits = t.Edits + 1 FROM Tally t JOIN deleted d ON d.Name = t.Name
END
GO
-- write: UPDATE Tally SET Edits = {number} - 2
CREATE TRIGGER Guarded ON Tally AFTER UPDATE AS
  IF EXISTS (SELECT * FROM inserted WHERE Edits < 0) BEGIN
    ROLLBACK TRANSACTION
    RAISERROR('edits cannot be negative', 16, 1)
  END
GO
-- write: DELETE FROM Book WHERE Id = {number} + 4
CREATE TRIGGER Dropped ON Book AFTER DELETE AS BEGIN
  BEGIN TRY
    INSERT Journal SELECT 'dropped', 100 / (Copies - 2) FROM deleted
  END TRY BEGIN CATCH
    THROW 50009, 'a pair stays', 1
  END CATCH
END
GO
-- select: Renumber(number)
CREATE PROCEDURE Renumber @id INT AS BEGIN
  DECLARE @changes TABLE (After INT)
  DECLARE @when DATETIME2(7) = '2020-01-01 10:00:00.1234567', @last INT
  UPDATE Journal SET Number = Number + 10 OUTPUT inserted.Number INTO @changes WHERE Number = @id
  INSERT Desk.Loan (BookId) VALUES (1)
  SET @last = SCOPE_IDENTITY()
  SELECT SUM(After), @last, DATEPART(microsecond, @when) FROM @changes
END
GO
-- select: Unpacked(number, word)
CREATE PROCEDURE Unpacked @id INT, @name VARCHAR(20) AS BEGIN
  DECLARE @json NVARCHAR(MAX) = '[{"Id": ' + CAST(@id AS VARCHAR(9)) + ', "Name": "' + @name + '"}, {"Id": 5}]'
  UPDATE b SET Shelf = j.Name FROM Book b JOIN OPENJSON(@json) WITH (Id INT '$.Id', Name VARCHAR(3) '$.Name') j ON j.Id = b.Id
  SELECT [key], JSON_VALUE(value, '$.Name'), type FROM OPENJSON(@json) ORDER BY 1
END
GO
-- call: Lengthen(number)
CREATE PROCEDURE Lengthen @id INT AS BEGIN
  BEGIN TRY
    UPDATE Desk.Loan SET Days = Days + 100 WHERE BookId = @id
  END TRY BEGIN CATCH
    INSERT Journal VALUES ('too long', ERROR_NUMBER())
  END CATCH
END

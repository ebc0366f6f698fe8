"""What `sfumato recognize` and `sfumato grade` share: two tables in, one class for each row out."""

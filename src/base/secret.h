/* secret.h: files that hold one secret. No error quotes the file. */
#pragma once

/* TEXT without the white space around it. NULL if nothing is left, or if it could not stand in a header. */
char *secret_trim(const char *text);
/* A token or URL, less the blanks, quotes and comments around it. WHAT is for the error, such as "token". */
int secret_read_word(const char *path, const char *what, char **ret, char **error);
/* The file's one line as it stands, since any character can belong to a password. */
int secret_read_password(const char *path, char **ret, char **error);
/* To add to the error if the password is refused: what may have got into it by mistake, or NULL. */
char *secret_password_doubt(const char *password, const char *path);

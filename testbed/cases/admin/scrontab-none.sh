# scrontab says on its standard output that a user has no table.
#conf: ScronParameters=enable
show scrontab -l

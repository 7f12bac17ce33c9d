# The relay for a sandbox that has Perl. It needs only what Debian's perl-base has.
use strict;
use IO::Select;
use IO::Socket::INET;
use Socket qw(IPPROTO_TCP TCP_NODELAY);

$SIG{PIPE} = 'IGNORE';
binmode STDIN;
binmode STDOUT;

sub write_all {
    my ($to, $data) = @_;
    for (my $done = 0; $done < length $data;) {
        $done += syswrite($to, $data, length($data) - $done, $done) // return 0;
    }
    return 1;
}

sub send_frame { write_all(\*STDOUT, pack('N N/a*', @_)) or exit }

my $listener = IO::Socket::INET->new(LocalAddr => '127.0.0.1', Listen => 128) or exit 1;
my $watched = IO::Select->new(\*STDIN, $listener);
my ($last, $unread, %sockets, %ids) = (0, '');

sub hang_up {
    my $socket = delete $sockets{ $_[0] } or return;
    delete $ids{$socket};
    $watched->remove($socket);
    close $socket;
}

write_all(\*STDOUT, $listener->sockport . "\n");
while (1) {
    for my $ready ($watched->can_read) {
        if ($ready == $listener) {
            my $socket = $listener->accept or next;
            setsockopt($socket, IPPROTO_TCP, TCP_NODELAY, 1);
            $sockets{ ++$last } = $socket;
            $ids{$socket} = $last;
            $watched->add($socket);
            send_frame($last, '');
        } elsif ($ready == \*STDIN) {
            sysread(STDIN, $unread, 65536, length $unread) or exit;
            while (length $unread >= 8) {
                my ($id, $size) = unpack 'N N', $unread;
                last if length $unread < 8 + $size;
                my $data = substr(substr($unread, 0, 8 + $size, ''), 8);
                if    (!$size)        { hang_up($id) }
                elsif ($sockets{$id}) { write_all($sockets{$id}, $data) }
            }
        } elsif (my $id = $ids{$ready}) {
            my $data = '';
            sysread($ready, $data, 65536) or hang_up($id);
            send_frame($id, $data);
        }
    }
}

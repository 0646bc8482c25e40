import java.io.*;
import java.net.*;
import java.util.*;
import java.util.stream.*;

/** Answers each line with its most frequent words. */
public class WordServer {
    static String answer(String line) {
        return Arrays.stream(line.split("\\s+"))
            .collect(Collectors.groupingBy(word -> word, Collectors.counting()))
            .entrySet().stream()
            .sorted(Map.Entry.<String, Long>comparingByValue().reversed())
            .limit(3).map(Object::toString).collect(Collectors.joining(" ", "", "\n"));
    }

    static void serve(Socket socket) throws IOException {
        var in = new BufferedReader(new InputStreamReader(socket.getInputStream()));
        var out = new BufferedWriter(new OutputStreamWriter(socket.getOutputStream()));
        socket.setTcpNoDelay(true);
        for (String line; (line = in.readLine()) != null;) {
            out.write(answer(line));
            if (!in.ready())
                out.flush();
        }
    }

    public static void main(String[] words) throws IOException {
        var listener = new ServerSocket(Integer.parseInt(words[0]), 8, InetAddress.getByName("127.0.0.1"));
        for (;;) {
            try (Socket socket = listener.accept()) {
                serve(socket);
            }
        }
    }
}
